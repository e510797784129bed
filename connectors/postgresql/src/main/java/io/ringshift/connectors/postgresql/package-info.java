/** PostgreSQL as the target of a job. */
@NullMarked
package io.ringshift.connectors.postgresql;

import org.jspecify.annotations.NullMarked;

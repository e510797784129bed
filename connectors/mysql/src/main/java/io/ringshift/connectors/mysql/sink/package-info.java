/** The places that a job writes to. */
@NullMarked
package io.ringshift.connectors.mysql.sink;

import org.jspecify.annotations.NullMarked;

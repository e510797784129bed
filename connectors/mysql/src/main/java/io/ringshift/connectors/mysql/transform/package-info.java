/** From a source's rows to the rows that a target gets. */
@NullMarked
package io.ringshift.connectors.mysql.transform;

import org.jspecify.annotations.NullMarked;

/** Checks that a server can be a replication source. */
@NullMarked
package io.ringshift.connectors.mysql.preflight;

import org.jspecify.annotations.NullMarked;

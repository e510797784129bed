/** The tables and streams of a rebalance, and the replication of their rows. */
@NullMarked
package io.ringshift.migrator.row;

import org.jspecify.annotations.NullMarked;

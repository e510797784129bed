/** Replication in both directions between two MySQL databases. */
@NullMarked
package io.ringshift.connectors.mysql.bidirectional;

import org.jspecify.annotations.NullMarked;

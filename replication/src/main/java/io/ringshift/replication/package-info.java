/** The replication engine, independent of any store: snapshot, stream coordination and fencing. */
@NullMarked
package io.ringshift.replication;

import org.jspecify.annotations.NullMarked;

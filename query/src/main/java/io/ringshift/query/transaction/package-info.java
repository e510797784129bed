/** Transactions on several shards: their branches, atomic commit, deadlock detection and recovery. */
@NullMarked
package io.ringshift.query.transaction;

import org.jspecify.annotations.NullMarked;

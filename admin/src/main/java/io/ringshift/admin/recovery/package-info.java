/** Checks a cluster's health, exports it, and recovers ZooKeeper's data from the shards. */
@NullMarked
package io.ringshift.admin.recovery;

import org.jspecify.annotations.NullMarked;

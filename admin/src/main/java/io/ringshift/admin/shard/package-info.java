/** Adds, changes and removes shards and their replicas. */
@NullMarked
package io.ringshift.admin.shard;

import org.jspecify.annotations.NullMarked;

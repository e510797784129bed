/** Handing the role of home, and all that only home has, to another shard. */
@NullMarked
package io.ringshift.migrator.homeshard;

import org.jspecify.annotations.NullMarked;

/** Preserves rows that exist only on a shard that does not own them, before a command deletes or overwrites them. */
@NullMarked
package io.ringshift.migrator.quarantine;

import org.jspecify.annotations.NullMarked;

/** Cuts a query that spans shards into what each shard does and what is left to do with their rows. */
@NullMarked
package io.ringshift.query.scatter;

import org.jspecify.annotations.NullMarked;

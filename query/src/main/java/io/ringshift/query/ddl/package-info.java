/** Changes the definition of a declared table on every shard. */
@NullMarked
package io.ringshift.query.ddl;

import org.jspecify.annotations.NullMarked;

/** Where one execution of a statement goes, given its values, and what each shard is sent. */
@NullMarked
package io.ringshift.query.route;

import org.jspecify.annotations.NullMarked;

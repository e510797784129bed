/** What follows from the shape of a statement and the declared tables, worked out once per shape. */
@NullMarked
package io.ringshift.query.plan;

import org.jspecify.annotations.NullMarked;

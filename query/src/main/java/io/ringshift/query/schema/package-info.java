/** Presents the home server to a session as one server with the logical schema. */
@NullMarked
package io.ringshift.query.schema;

import org.jspecify.annotations.NullMarked;

/** A statement's text: its tokens, its parts, its values, and edits to it. */
@NullMarked
package io.ringshift.query.sql;

import org.jspecify.annotations.NullMarked;

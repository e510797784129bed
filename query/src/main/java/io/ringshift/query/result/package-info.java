/** What a statement returns to a front end: rows, update counts, warnings and errors. */
@NullMarked
package io.ringshift.query.result;

import org.jspecify.annotations.NullMarked;

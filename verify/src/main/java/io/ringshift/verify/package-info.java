/** Compares a source with its copy and names the rows that differ. */
@NullMarked
package io.ringshift.verify;

import org.jspecify.annotations.NullMarked;

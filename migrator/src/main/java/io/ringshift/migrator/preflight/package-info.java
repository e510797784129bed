/** The preconditions of a move, one to a file. None of them changes anything. */
@NullMarked
package io.ringshift.migrator.preflight;

import org.jspecify.annotations.NullMarked;

/** One strict way from words to an exit code, for arguments, batch files, standard input and the prompt. */
@NullMarked
package io.ringshift.shell.cli;

import org.jspecify.annotations.NullMarked;

/** The ring and a change of it, drawn for a terminal and for a browser. */
@NullMarked
package io.ringshift.shell.render;

import org.jspecify.annotations.NullMarked;

/** Reads and writes rows as raw bytes. */
@NullMarked
package io.ringshift.connectors.mysql.row;

import org.jspecify.annotations.NullMarked;

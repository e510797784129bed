/** Reads a server's binary log, and decodes its rows exactly. */
@NullMarked
package io.ringshift.connectors.mysql.binlog;

import org.jspecify.annotations.NullMarked;

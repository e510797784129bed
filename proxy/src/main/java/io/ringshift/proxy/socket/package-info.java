/** Blocking reads and writes on the clients' sockets, with or without TLS. */
@NullMarked
package io.ringshift.proxy.socket;

import org.jspecify.annotations.NullMarked;

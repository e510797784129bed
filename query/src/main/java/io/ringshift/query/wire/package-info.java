/** The packets of MySQL's client/server protocol, which the proxy exchanges with both clients and servers. */
@NullMarked
package io.ringshift.query.wire;

import org.jspecify.annotations.NullMarked;

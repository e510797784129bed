/** A server of the MySQL protocol that presents a cluster as one MySQL server. */
@NullMarked
package io.ringshift.proxy;

import org.jspecify.annotations.NullMarked;

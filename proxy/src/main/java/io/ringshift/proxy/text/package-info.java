/** The decoding and splitting of a client's SQL, and the conversion of results to its character set. */
@NullMarked
package io.ringshift.proxy.text;

import org.jspecify.annotations.NullMarked;

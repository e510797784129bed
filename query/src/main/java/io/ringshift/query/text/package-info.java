/** MySQL's character sets, converted as a server converts them. */
@NullMarked
package io.ringshift.query.text;

import org.jspecify.annotations.NullMarked;

/** Limits on the heap that concurrent statements use together. */
@NullMarked
package io.ringshift.query.memory;

import org.jspecify.annotations.NullMarked;

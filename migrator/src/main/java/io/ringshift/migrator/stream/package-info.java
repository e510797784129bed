/** Keeps copies current from their owners' binary logs. */
@NullMarked
package io.ringshift.migrator.stream;

import org.jspecify.annotations.NullMarked;

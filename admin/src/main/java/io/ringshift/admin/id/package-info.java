/** Administers ID sequences, and generates IDs of any type. */
@NullMarked
package io.ringshift.admin.id;

import org.jspecify.annotations.NullMarked;

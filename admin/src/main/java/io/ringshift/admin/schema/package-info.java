/** Reads, compares and copies the definitions of tables and triggers. */
@NullMarked
package io.ringshift.admin.schema;

import org.jspecify.annotations.NullMarked;

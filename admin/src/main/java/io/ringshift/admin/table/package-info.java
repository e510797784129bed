/** Registers, renames and retires sharded tables, mirrors and lookup indexes. */
@NullMarked
package io.ringshift.admin.table;

import org.jspecify.annotations.NullMarked;

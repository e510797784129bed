/** What all administrative operations share: publishing topology changes, shard identity and validation issues. */
@NullMarked
package io.ringshift.admin;

import org.jspecify.annotations.NullMarked;

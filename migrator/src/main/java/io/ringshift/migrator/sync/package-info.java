/** Sync jobs: migrations between layouts, and standing copies. */
@NullMarked
package io.ringshift.migrator.sync;

import org.jspecify.annotations.NullMarked;

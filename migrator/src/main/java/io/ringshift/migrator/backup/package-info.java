/** Backups of sync jobs in their own databases, and their recovery after ZooKeeper is lost. */
@NullMarked
package io.ringshift.migrator.backup;

import org.jspecify.annotations.NullMarked;

/** The specification, state and ownership of jobs in ZooKeeper. */
@NullMarked
package io.ringshift.replication.job;

import org.jspecify.annotations.NullMarked;

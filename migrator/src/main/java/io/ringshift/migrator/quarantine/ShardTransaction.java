package io.ringshift.migrator.quarantine;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.Shard;
import java.util.function.Consumer;

/** Commits work on a shard, in a session where guarded triggers do not fire and foreign keys are not checked. */
@FunctionalInterface
public interface ShardTransaction {
    void run(Shard shard, Consumer<AdminConnection> work);
}

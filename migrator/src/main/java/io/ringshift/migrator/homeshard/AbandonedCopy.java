package io.ringshift.migrator.homeshard;

import io.ringshift.admin.schema.TableSchemaCopier;
import io.ringshift.admin.shard.PendingHomeChange;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.outbox.ChangeCaptureTriggers;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.List;

/** Removes what a home shard migration created on a target that did not become the home shard. Every step can be repeated. */
final class AbandonedCopy {
    private AbandonedCopy() {}

    /** {@code writer} is a session on that shard, with foreign key checks off. */
    static void remove(AdminConnection writer, PendingHomeChange change, Topology topology) {
        Shard shard = topology.getShard(change.to());
        Shard unsuffixed = UnshardedObjects.withoutSuffix(shard);
        List<String> existingTables = OldHomeArchiver.listTables(writer);
        change.wiredTables().stream()
                .filter(existingTables::contains)
                .forEach(table -> TableSchemaCopier.readUnsharded(writer, unsuffixed, table)
                        .dropForeignKeysAndTriggers(writer, unsuffixed));
        ChangeCaptureTriggers.reconcile(writer, shard, topology);
        StoredProgram.readAll(writer).stream()
                .filter(program -> change.programs().contains(program.getQualifiedName()))
                .forEach(program -> program.drop(writer));
        // An empty table may have been registered since, and is then in use here.
        List<String> registeredTables = OldHomeArchiver.listRegisteredTables(topology, shard);
        List<String> copies = change.copiedTables().stream()
                .filter(table -> !registeredTables.contains(table))
                .toList();
        if (!copies.isEmpty()) {
            writer.update("DROP /* ringshift */ TABLE IF EXISTS " + SqlQuoting.quoteAll(copies));
        }
    }
}

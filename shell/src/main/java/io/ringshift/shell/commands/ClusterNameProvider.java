package io.ringshift.shell.commands;

import io.ringshift.admin.table.TableAdmin;
import io.ringshift.idgen.IdTag;
import io.ringshift.idgen.IdTags;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.cli.ValueHint.ClusterObject;
import java.util.List;

/** Provides the cluster's current names for tab completion, "did you mean" suggestions and dry runs. */
final class ClusterNameProvider {
    static final ClusterObject SHARDS = new ClusterObject(
            "shard",
            true,
            call -> readTopology(call).getShards().stream().map(Shard::name).toList());
    static final ClusterObject TABLES = new ClusterObject(
            "registered table",
            true,
            call -> TableAdmin.getVisibleTables(readTopology(call)).stream()
                    .map(TableRule::name)
                    .toList());
    static final ClusterObject TAGS = new ClusterObject(
            "ID sequence",
            true,
            call -> new IdTags(call.getStore()).list().stream().map(IdTag::name).toList());
    static final ClusterObject SYNC_JOBS =
            new ClusterObject("sync job", true, call -> new SyncJobStore(call.getStore()).listNames());

    /** All tables of the home shard, registered or not. */
    static final ClusterObject HOME_TABLES = new ClusterObject(
            "table", false, call -> call.createService(TableAdmin::new).listHomeTables());

    private ClusterNameProvider() {}

    static ClusterObject createColumnHint(OptionSpec<String> table) {
        return new ClusterObject(
                "column",
                false,
                call -> call.find(table)
                        .map(name -> call.createService(TableAdmin::new).listColumns(name))
                        .orElse(List.of()));
    }

    private static Topology readTopology(CommandInvocation call) {
        return call.getStore().find().orElseGet(Topology::initial);
    }
}

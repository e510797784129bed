package io.ringshift.admin.recovery;

import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.admin.schema.TableSchemaCopier;
import io.ringshift.admin.shard.PendingHomeChange;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.cluster.validation.TableValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.idgen.IdTag;
import io.ringshift.idgen.IdTags;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.TlsPinning;
import io.ringshift.outbox.ChangeCaptureTriggers;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Checks that the shards match the topology, and that no ID tag is near exhaustion. It reads no rows and changes
 * nothing.
 */
public final class ClusterHealthCheck {
    private static final double EXHAUSTION_WARNING_RATIO = 0.8;

    private final RingStore store;
    private final AdminConnectionPool adminPool;
    private final Topology topology;
    private final Map<TableRule, TableSchemaCopier> homeTables = new ConcurrentHashMap<>();

    /** The first problem that was found on a shard, if any. */
    public record Report(Shard shard, @Nullable String problem) {}

    private ClusterHealthCheck(RingStore store, AdminConnectionPool adminPool, Topology topology) {
        this.store = store;
        this.adminPool = adminPool;
        this.topology = topology;
    }

    /** One report for each shard, in the topology's order. */
    public static List<Report> checkShards(RingStore store, AdminConnectionPool adminPool, Topology topology) {
        if (topology.getShards().isEmpty()) {
            return List.of();
        }
        ClusterHealthCheck health = new ClusterHealthCheck(store, adminPool, topology);
        Report home = health.buildReport(topology.getHomeShard());
        return ParallelTasks.map(
                topology.getShards(), shard -> shard.equals(home.shard()) ? home : health.buildReport(shard));
    }

    private Report buildReport(Shard shard) {
        try {
            if (topology.getServingShards().contains(shard)) {
                adminPool.run(shard, session -> checkShard(session, shard));
            } else {
                // Its database need not exist before a rebalance.
                adminPool.openServer(shard).close();
            }
            return new Report(
                    shard,
                    PendingHomeChange.read(store)
                            .filter(change -> change.to().equals(shard.name()))
                            .map(PendingHomeChange::describe)
                            .orElse(null));
        } catch (MysqlException | RingshiftException e) {
            return new Report(shard, String.valueOf(e.getMessage()));
        }
    }

    private void checkShard(AdminConnection session, Shard shard) {
        ShardTopologyTable.requireNotAhead(
                session, store, ShardIdentityValidator.requireShardIdentity(session, topology, shard));
        ShardIdentityValidator.requireWritable(session);
        DatabaseSchema schema = DatabaseSchema.read(session);
        List<TableRule> hostedTables = topology.getAllTables().stream()
                .filter(rule -> topology.getShardsForTable(rule).contains(shard))
                .toList();
        for (TableRule rule : hostedTables) {
            if (schema.find(shard.getPhysicalName(rule.name())).isEmpty()) {
                throw RingshiftException.failed(
                        ErrorCode.TABLE_NOT_FOUND,
                        session.getServerLabel() + " has no table " + shard.getPhysicalName(rule.name()) + ". "
                                + TableValidator.formatMissingTableRemedy(rule));
            }
        }
        if (topology.getRingShards().contains(shard)) {
            ChangeCaptureTriggers.check(session, shard, topology).ifPresent(finding -> {
                throw RingshiftException.failed(
                        ErrorCode.SCHEMA_MISMATCH, finding.withShard(shard).toString());
            });
        }
        TableValidator checks = new TableValidator(session, ShardSchemaSnapshot.read(session, shard));
        ValidationIssue.throwIfAny(
                ErrorCode.UNSUPPORTED_SCHEMA,
                "Shard " + shard.name() + ":",
                hostedTables.stream()
                        .flatMap(rule -> checks.checkRegistered(topology, rule).stream())
                        .toList());
        if (shard.equals(topology.getHomeShard())) {
            hostedTables.forEach(rule -> homeTables.put(rule, TableSchemaCopier.read(session, shard, rule)));
        } else {
            hostedTables.stream()
                    .map(homeTables::get)
                    .filter(Objects::nonNull)
                    .forEach(table -> table.findStrictMismatch(session, shard).ifPresent(difference -> {
                        throw RingshiftException.failed(
                                ErrorCode.SCHEMA_MISMATCH, difference + " Make the definitions identical.");
                    }));
        }
    }

    /** Lists the shards that offer TLS but whose URL does not require it. Call it after {@link #checkShards}. */
    public static List<String> findUnpinnedTlsWarnings(Topology topology) {
        return topology.getShards().stream()
                .filter(shard -> !TlsPinning.pinIfOffered(shard.url()).equals(shard.url()))
                .map(shard -> AdminConnectionPool.describe(shard)
                        + " offers TLS, but its URL does not require it. Run 'shard set-url " + shard.name() + " "
                        + shard.url() + "'.")
                .toList();
    }

    /** Returns early warnings about ID tags that need an operator's action. */
    public static List<String> findTagWarnings(RingStore store) {
        return new IdTags(store)
                .list().stream()
                        .flatMap(tag ->
                                findTagWarning(tag)
                                        .map(text -> "The ID sequence '" + tag.name() + "' " + text)
                                        .stream())
                        .toList();
    }

    private static Optional<String> findTagWarning(IdTag tag) {
        if (tag.reserved() >= EXHAUSTION_WARNING_RATIO * tag.limit()) {
            return Optional.of("has reached " + tag.type().getHighestId(tag.reserved()) + ", and its maximum is "
                    + tag.type().getHighestId(tag.limit()) + ". "
                    + (IdTag.isColumnTag(tag.name()) ? "Widen its column." : "Create a new sequence."));
        }
        if (tag.ceiling() == null) {
            return Optional.of("is not recorded on any shard, so it cannot be recovered after ZooKeeper data loss."
                    + " Once the cluster has a shard, run 'id record'.");
        }
        return tag.isNearCeiling()
                ? Optional.of("is more than halfway to the ceiling recorded on the shards. Run 'id record'.")
                : Optional.empty();
    }
}

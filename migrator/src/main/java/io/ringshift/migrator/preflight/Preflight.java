package io.ringshift.migrator.preflight;

import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.cluster.validation.TableValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.preflight.BinlogFilterCheck;
import io.ringshift.connectors.mysql.preflight.BinlogStreamCheck;
import io.ringshift.connectors.mysql.preflight.ServerVariables;
import io.ringshift.connectors.mysql.preflight.SettingsCheck;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SessionSettings;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.outbox.ChangeCaptureTriggers;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Checks all preconditions of a rebalance before anything is changed. */
public final class Preflight {
    private static final String HEADLINE = "The rebalance cannot start.";

    private final Topology topology;
    private final List<SlotMove> moves;
    private final AdminConnectionPool adminPool;
    private final Shard home;
    private final List<Shard> sources;
    private final List<Shard> targets;

    private final Map<Shard, ServerVariables> servers = new ConcurrentHashMap<>();
    private final Map<Shard, DatabaseSchema> schemas = new ConcurrentHashMap<>();
    private final Map<String, SourceTableDefinition> sourceTables = new ConcurrentHashMap<>();
    private final List<ValidationIssue> issues = new ArrayList<>();

    private Preflight(Topology topology, List<SlotMove> moves, AdminConnectionPool adminPool) {
        this.topology = topology;
        this.moves = moves;
        this.adminPool = adminPool;
        this.home = topology.getHomeShard();
        this.sources = moves.stream()
                .map(move -> topology.getShard(move.from()))
                .distinct()
                .toList();
        this.targets = moves.stream()
                .map(move -> topology.getShard(move.to()))
                .distinct()
                .toList();
    }

    /**
     * Throws one exception that lists every issue found. Table rows are read only after all other checks have passed.
     *
     * @param topology the topology before the job is announced
     */
    public static void check(
            Topology topology, List<SlotMove> moves, AdminConnectionPool adminPool, ClientRegistry clients) {
        new Preflight(topology, moves, adminPool).run(clients);
    }

    private void run(ClientRegistry clients) {
        if (!topology.isSplit()) {
            issues.addAll(UnsupportedStatementCheck.check(clients.readReports()));
        }
        checkShards(Stream.of(List.of(home), sources, targets).flatMap(List::stream), this::checkServer);
        checkShards(Stream.concat(Stream.of(home), sources.stream()).filter(servers::containsKey), this::checkTables);
        // An empty database may be split now and populated later. If it has tables, the operator has omitted to
        // register one.
        if (topology.getRingTables().stream().noneMatch(rule -> rule.isSharded() && !rule.isInternal())
                && topology.getFixedTables().isEmpty()
                && Optional.ofNullable(schemas.get(home)).stream()
                        .flatMap(schema -> schema.tables().keySet().stream())
                        .anyMatch(table -> !table.startsWith(TableRule.INTERNAL_PREFIX))) {
            issues.add(ValidationIssue.blocksMove(
                    "No table is sharded, so there are no rows to move.",
                    "Register one with 'table add NAME --key COLUMN'."));
        }
        checkShards(sources.stream().skip(1).filter(schemas::containsKey), this::checkSameDefinitions);
        checkShards(targets.stream().filter(servers::containsKey), this::checkTarget);
        checkShards(
                Stream.concat(sources.stream(), targets.stream()).filter(servers::containsKey), this::checkRowImage);
        ValidationIssue.throwIfAny(HEADLINE, issues);

        checkShards(
                Stream.concat(sources.stream(), targets.stream()),
                shard -> sources.contains(shard) ? checkRows(shard) : checkTargetRows(shard));
        ValidationIssue.throwIfAny(HEADLINE, issues);
    }

    /**
     * Checks shards in parallel. A server error is recorded as an issue, and does not hide the issues of other shards.
     */
    private void checkShards(Stream<Shard> shards, Function<Shard, List<ValidationIssue>> check) {
        ParallelTasks.map(shards.distinct().toList(), shard -> {
                    try {
                        return check.apply(shard).stream()
                                .map(finding -> finding.withShard(shard))
                                .toList();
                    } catch (MysqlException e) {
                        return List.of(ValidationIssue.blocksMove(e.getMessage(), ""));
                    }
                })
                .forEach(issues::addAll);
    }

    private List<ValidationIssue> checkServer(Shard shard) {
        try (AdminConnection session = adminPool.openServer(shard)) {
            ServerVariables server = ServerVariables.read(session, shard);
            List<ValidationIssue> shardIssues = new ArrayList<>(SettingsCheck.check(session, server));
            shardIssues.addAll(PrivilegeCheck.check(session, server));
            BinlogFilterCheck.check(session, server).ifPresent(shardIssues::add);
            if (shardIssues.isEmpty()) {
                BinlogStreamCheck.check(session, server, adminPool.getCredentials(shard))
                        .ifPresent(shardIssues::add);
            }

            EvictionCheck.check(session, server).ifPresent(shardIssues::add);
            servers.put(shard, server);
            return shardIssues;
        }
    }

    /** Sharded tables are copied from the sources, and broadcast tables from home. */
    private List<ValidationIssue> checkTables(Shard shard) {
        return adminPool.call(shard, session -> {
            ShardSchemaSnapshot catalog = ShardSchemaSnapshot.read(session, shard);
            TableValidator validator = new TableValidator(session, catalog);
            List<ValidationIssue> shardIssues = new ArrayList<>();
            for (TableRule rule : topology.getRingTables()) {
                if (!rule.isSharded() && !shard.equals(home)) {
                    continue;
                }
                List<ValidationIssue> tableIssues = validator.revalidate(topology, rule);
                shardIssues.addAll(tableIssues);
                boolean isReferenceDefinition = rule.isSharded() ? sources.indexOf(shard) == 0 : shard.equals(home);
                if (tableIssues.isEmpty() && isReferenceDefinition) {
                    sourceTables.put(rule.name(), SourceTableDefinition.read(session, shard, rule, catalog));
                }
            }
            ChangeCaptureTriggers.check(session, shard, topology).ifPresent(shardIssues::add);
            schemas.put(shard, catalog.schema());
            return shardIssues;
        });
    }

    /** Also applies to targets, because reverse replication reads their binlog. */
    private List<ValidationIssue> checkRowImage(Shard shard) {
        ServerVariables server = Objects.requireNonNull(servers.get(shard));
        return getSourceTables(rule -> rule.isSharded() || shard.equals(home))
                .flatMap(sourceTable -> RowImageCheck.check(server, sourceTable).stream())
                .toList();
    }

    private List<ValidationIssue> checkSameDefinitions(Shard source) {
        return adminPool.call(
                source,
                session -> getSourceTables(TableRule::isSharded)
                        .flatMap(sourceTable -> sourceTable.ddl().findStrictMismatch(session, source).stream())
                        .map(difference -> ValidationIssue.blocksMove(difference, "Make them the same."))
                        .toList());
    }

    private List<ValidationIssue> checkTarget(Shard target) {
        ServerVariables server = Objects.requireNonNull(servers.get(target));
        List<ValidationIssue> shardIssues = new ArrayList<>();
        Stream.concat(
                        getIncomingMoves(target).map(move -> topology.getShard(move.from())),
                        Stream.of(home).filter(unused -> needsBroadcasts(target)))
                .flatMap(source -> Stream.ofNullable(servers.get(source)))
                .forEach(source -> shardIssues.addAll(SourceTargetCompatibilityCheck.check(source, server)));
        if (topology.getDerivedTables().stream().anyMatch(TableRule::isSharded)) {
            DefinerCheck.checkCanCreateTriggers(server, "The triggers of mirror tables and lookup indexes")
                    .ifPresent(shardIssues::add);
        }
        SessionSettings homeSettings = adminPool.call(home, SessionSettings::readGlobal);
        try (AdminConnection session = adminPool.openServer(target)) {
            if (server.hasDatabase()) {
                session.update("USE " + SqlQuoting.quote(server.getDatabase()));
                shardIssues.addAll(ShardIdentityValidator.findForeignClaims(session, topology, target));
            }
            shardIssues.addAll(TargetTypesCheck.check(
                    session, server, getTablesCopiedTo(target).toList()));
            getTablesCopiedTo(target)
                    .forEach(sourceTable -> shardIssues.addAll(TargetTableCheck.check(session, server, sourceTable)));
            TimeZoneCheck.check(homeSettings, session).ifPresent(shardIssues::add);
        }
        return shardIssues;
    }

    private boolean needsBroadcasts(Shard target) {
        return target.slots().isEmpty() && !topology.getRingTables().stream().allMatch(TableRule::isSharded);
    }

    private List<ValidationIssue> checkRows(Shard source) {
        DatabaseSchema schema = Objects.requireNonNull(schemas.get(source));
        RowIntegrityCheck validator = new RowIntegrityCheck(topology, source, schema);
        return adminPool.call(source, session -> {
            Stream<ValidationIssue> columnIssues = getSourceTables(rule -> rule.isSharded() || source.equals(home))
                    .map(table ->
                            schema.getTable(source.getPhysicalName(table.rule().name())))
                    .flatMap(table -> GeneratedColumnCheck.check(session, table));
            return Stream.concat(validator.findIssues(session), columnIssues).toList();
        });
    }

    private List<ValidationIssue> checkTargetRows(Shard target) {
        if (!Objects.requireNonNull(servers.get(target)).hasDatabase()) {
            return List.of();
        }
        SlotSet slots = getIncomingMoves(target).map(SlotMove::slots).reduce(SlotSet.NONE, SlotSet::plus);
        return adminPool.call(
                target,
                session -> getTablesCopiedTo(target)
                        .flatMap(sourceTable -> TargetRowsCheck.check(session, target, sourceTable, slots).stream())
                        .toList());
    }

    private Stream<SlotMove> getIncomingMoves(Shard target) {
        return moves.stream().filter(move -> move.to().equals(target.name()));
    }

    /**
     * Returns the tables copied to {@code target}. The home shard holds the source of the broadcast tables, so it
     * receives no copy of them.
     */
    private Stream<SourceTableDefinition> getTablesCopiedTo(Shard target) {
        return getSourceTables(rule -> rule.isSharded() || !target.equals(home));
    }

    /** The tables that passed their own checks. */
    private Stream<SourceTableDefinition> getSourceTables(Predicate<TableRule> tableFilter) {
        return topology.getRingTables().stream()
                .filter(tableFilter)
                .flatMap(rule -> Stream.ofNullable(sourceTables.get(rule.name())));
    }
}

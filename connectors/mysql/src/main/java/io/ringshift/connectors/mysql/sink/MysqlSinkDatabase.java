package io.ringshift.connectors.mysql.sink;

import com.google.common.collect.Lists;
import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.admin.TopologyPublisher;
import io.ringshift.admin.schema.TableElement;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.validation.TriggerGuard;
import io.ringshift.connectors.mysql.endpoint.ClusterEndpoint;
import io.ringshift.connectors.mysql.endpoint.FencedMysqlWriter;
import io.ringshift.connectors.mysql.endpoint.LogicalTable;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.endpoint.StandaloneEndpoint;
import io.ringshift.connectors.mysql.pipeline.SinkTable;
import io.ringshift.connectors.mysql.pipeline.TableSink;
import io.ringshift.connectors.mysql.transform.OutputColumn;
import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.Index;
import io.ringshift.mysql.ServerFlavor;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A MySQL database, several of them, or the cluster, as a target. */
public final class MysqlSinkDatabase extends TableSink {
    private final MysqlEndpoint endpoint;

    private final FencedMysqlWriter writer;
    private MysqlEndpoint.@Nullable TableCatalog catalog;
    private @Nullable Set<String> collations;

    public MysqlSinkDatabase(MysqlEndpoint endpoint, MysqlEndpoint source, SyncState state) {
        super(source, state);
        this.endpoint = endpoint;
        this.writer = new FencedMysqlWriter(endpoint, state);
    }

    /** Returns the plan's target table, if it exists. */
    public Optional<LogicalTable> findTable(TargetTablePlan tablePlan) {
        if (catalog == null) {
            catalog = isDatabaseMissing() ? pattern -> List.of() : endpoint.readCatalog();
        }
        List<LogicalTable> matching = catalog.find(tablePlan.name());
        List<LogicalTable> found = tablePlan.spec().sourceTableIds().isEmpty()
                ? matching
                : tablePlan.spec().sourceTableIds().stream()
                        .map(id -> requireTableId(tablePlan, matching, id))
                        .toList();
        return found.size() > 1
                ? Optional.of(StandaloneEndpoint.combineByModulo(
                        found, Objects.requireNonNull(tablePlan.spec().modulo())))
                : found.stream().findFirst();
    }

    private static LogicalTable requireTableId(TargetTablePlan tablePlan, List<LogicalTable> tables, String id) {
        return tables.stream()
                .filter(table -> table.id().equals(id))
                .findFirst()
                .orElseThrow(() -> createRejection(
                        ErrorCode.TABLE_NOT_FOUND,
                        tablePlan,
                        "is missing its physical table " + id
                                + ", so reverse replication is not possible. Restore it, or remove the job."));
    }

    /**
     * Rejects a cutover to a column that has a binary collation in place of one that the server lacks. Searches and
     * unique keys would silently become case-sensitive.
     */
    public void requireNoSubstitutedCollation(TargetTablePlan tablePlan) {
        TableDefinition table = findTable(tablePlan).orElseThrow().definition();
        List<String> columns = tablePlan.outputs().stream()
                .map(OutputColumn::type)
                .filter(column ->
                        !column.collation().isEmpty() && !column.collation().endsWith("_bin"))
                .filter(column -> MysqlDdl.resolveCollation(column.collation(), getCollations())
                        .endsWith("_bin"))
                .filter(column -> table.getColumn(column.name()).collation().endsWith("_bin"))
                .map(column -> column.name() + " (" + column.collation() + ")")
                .toList();
        if (!columns.isEmpty()) {
            throw createRejection(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    tablePlan,
                    "compares " + String.join(", ", columns) + " by bytes, because its server lacks that"
                            + " collation, so queries would give other results after a cutover. Give each column another collation"
                            + " with ALTER TABLE on the target, or add COLLATE with the binary one to the select.");
        }
    }

    private Set<String> getCollations() {
        if (collations == null) {
            collations = Set.copyOf(endpoint.callWithoutDatabase(
                    server -> server.queryList("SHOW COLLATION", row -> row.getString(1))));
        }
        return collations;
    }

    private boolean isDatabaseMissing() {
        return endpoint instanceof StandaloneEndpoint
                && !endpoint.callWithoutDatabase(
                        server -> ShardIdentityValidator.databaseExists(server, endpoint.getFirstServer()));
    }

    @Override
    public List<String> listColumnNames(TargetTablePlan tablePlan) {
        return findTable(tablePlan).stream()
                .flatMap(table -> table.definition().columns().stream())
                .map(Column::name)
                .toList();
    }

    @Override
    public SinkTable openTable(TargetTablePlan tablePlan) {
        LogicalTable logicalTable = findTable(tablePlan).orElseThrow();
        TableDefinition table = logicalTable.definition();
        if (table.findIdentityIndex().isEmpty() || !table.engine().equalsIgnoreCase("InnoDB")) {
            throw createRejection(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    tablePlan,
                    "needs InnoDB, and a primary key or a unique key on NOT NULL columns. Alter the"
                            + " table accordingly.");
        }
        String key = tablePlan.spec().shardKey();
        if (key != null
                && logicalTable.shardingColumn() != null
                && !key.equalsIgnoreCase(logicalTable.shardingColumn())) {
            throw createRejection(
                    ErrorCode.TABLE_CONFLICT,
                    tablePlan,
                    "is sharded by " + logicalTable.shardingColumn() + ", but the job specifies " + key
                            + ". Specify another target.");
        }
        if (endpoint instanceof ClusterEndpoint cluster
                && cluster.readTopology().getDerivedTables().stream()
                        .filter(TableRule::isDerived)
                        .flatMap(rule -> Stream.of(
                                rule.name(), rule.requireDerivedTableSpec().source()))
                        .anyMatch(tablePlan.name()::equals)) {
            throw createRejection(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    tablePlan,
                    "is or has a mirror table or a lookup index, which would miss the job's writes."
                            + " Register the derived table after the job has ended.");
        }
        requireDistinctFromSources(tablePlan, logicalTable);
        for (String column : listRequiredColumns(logicalTable)) {
            if (tablePlan.getColumnNames().stream().noneMatch(column::equalsIgnoreCase)) {
                throw createRejection(
                        ErrorCode.SCHEMA_MISMATCH,
                        tablePlan,
                        "needs a value for " + column
                                + ", which the job does not write. Add it to the select, or give the column a default.");
            }
        }
        PhysicalTable reference = logicalTable.referenceTable();
        for (TriggerDefinition trigger : endpoint.call(
                reference.server(), connection -> TriggerDefinition.readForTable(connection, reference.table()))) {
            if (!TriggerGuard.isGuarded(trigger)) {
                throw createRejection(
                        ErrorCode.UNSUPPORTED_SCHEMA,
                        tablePlan,
                        "has the trigger " + trigger.name()
                                + ", which would fire for the job's writes. Wrap its body in IF @ringshift_mover IS NULL THEN ... END IF.");
            }
        }
        return new MysqlSinkTable(endpoint, writer, logicalTable, tablePlan);
    }

    private void requireDistinctFromSources(TargetTablePlan tablePlan, LogicalTable target) {
        for (SourceTableInput input : tablePlan.inputs()) {
            if (input.logicalTable().getAllPhysicalTables().stream()
                    .anyMatch(read -> target.getAllPhysicalTables().stream()
                            .anyMatch(written -> read.table().equals(written.table())
                                    && readDatabaseIdentity(source, read)
                                            .equals(readDatabaseIdentity(endpoint, written))))) {
                throw createRejection(
                        ErrorCode.TABLE_CONFLICT,
                        tablePlan,
                        "is one of the job's own sources. Specify another target, or narrow the source's"
                                + " pattern.");
            }
        }
    }

    private static String readDatabaseIdentity(MysqlEndpoint endpoint, PhysicalTable physicalTable) {
        return endpoint.call(
                physicalTable.server(),
                connection -> connection
                                .queryFirst("SHOW VARIABLES LIKE 'server_uuid'", row -> row.getString(2))
                                .orElse("")
                        + ShardIdentityValidator.getDatabaseName(physicalTable.server()));
    }

    /** The columns that an insert must give. */
    private List<String> listRequiredColumns(LogicalTable table) {
        return endpoint.call(
                table.referenceTable().server(),
                connection -> connection.queryList(
                        "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ?"
                                + " AND is_nullable = 'NO' AND column_default IS NULL AND extra NOT LIKE '%auto_increment%' AND extra NOT LIKE '%GENERATED%'",
                        row -> row.getString(1), table.referenceTable().table()));
    }

    private static RingshiftException createRejection(ErrorCode errorCode, TargetTablePlan tablePlan, String problem) {
        return RingshiftException.refused(errorCode, "The target's table " + tablePlan.name() + " " + problem);
    }

    @Override
    public void requireCreatable(TargetTablePlan tablePlan) {
        tablePlan.getKeyColumns();
        String key = tablePlan.spec().shardKey();
        if (endpoint instanceof ClusterEndpoint != (key != null)) {
            throw createRejection(
                    key == null ? ErrorCode.TABLE_NOT_FOUND : ErrorCode.INVALID_ARGUMENT,
                    tablePlan,
                    key == null
                            ? "does not exist. Specify its shard key with 'key: COLUMN', or create and register it."
                            : "is not in the cluster, so it has no shard key. Did you mean primary-key?");
        }
        if (key != null) {
            tablePlan.getOutput(key);
        }
    }

    @Override
    public void fencePreviousRunners() {
        if (isDatabaseMissing()) {
            String sourceCollation = source.call(
                            source.getFirstServer(), server -> server.queryString("SELECT @@collation_database"))
                    .orElseThrow();
            String sql = "CREATE DATABASE IF NOT EXISTS "
                    + SqlQuoting.quote(ShardIdentityValidator.getDatabaseName(endpoint.getFirstServer())) + " COLLATE "
                    + MysqlDdl.resolveCollation(sourceCollation, getCollations());
            endpoint.callWithoutDatabase(server -> server.update(sql));
        }
        writer.fencePreviousRunners();
    }

    @Override
    public void createTable(TargetTablePlan tablePlan) {
        Shard first = endpoint.getFirstServer();
        if (findTable(tablePlan).isEmpty()) {
            // A cluster table is registered with its current definition, so its indexes are not deferred.
            List<String> existingCheckNames = endpoint.call(
                    first,
                    connection -> connection.queryList(
                            "SELECT constraint_name FROM information_schema.table_constraints"
                                    + " WHERE constraint_schema = DATABASE() AND constraint_type = 'CHECK'",
                            row -> row.getString(1)));
            String sql = new MysqlDdl(tablePlan, source, getCollations())
                    .buildCreateSql(
                            first.getPhysicalName(tablePlan.name()),
                            endpoint instanceof StandaloneEndpoint,
                            existingCheckNames);
            writer.run(first, connection -> {
                connection.update("SET @ringshift_unused = 0 /*!50700 , explicit_defaults_for_timestamp = 1 */");
                connection.update(sql);
            });
            catalog = null;
        }
        String key = tablePlan.spec().shardKey();
        if (endpoint instanceof ClusterEndpoint cluster
                && key != null
                && findTable(tablePlan).map(LogicalTable::shardingColumn).isEmpty()) {
            new TableAdmin(cluster.getStore(), endpoint.getAdminPool()).add(tablePlan.name(), key, false, List.of());
            catalog = null;
        }
    }

    @Override
    public void createDeferredIndexes(TargetTablePlan tablePlan) {
        catalog = null;
        List<String> existingIndexNames = findTable(tablePlan).orElseThrow().definition().indexes().stream()
                .map(Index::name)
                .toList();
        List<String> plainIndexClauses = new ArrayList<>();
        List<String> alterClauses = new ArrayList<>();
        for (TableElement index : new MysqlDdl(tablePlan, source, getCollations()).getDeferredIndexes()) {
            if (!existingIndexNames.contains(index.getName())) {
                // InnoDB builds only one FULLTEXT index at a time in place.
                (index.getKind() == TableElement.Kind.FULLTEXT ? alterClauses : plainIndexClauses)
                        .add("ADD " + index.sql());
            }
        }
        if (!plainIndexClauses.isEmpty()) {
            alterClauses.add(0, String.join(", ", plainIndexClauses));
        }
        alterClauses.forEach(clause -> alterTable(tablePlan, physicalTable -> true, clause));
    }

    @Override
    public void addColumn(TargetTablePlan tablePlan, OutputColumn column) {
        alterTable(
                tablePlan,
                physicalTable -> endpoint.call(
                                physicalTable.server(),
                                connection -> DatabaseSchema.readTable(connection, physicalTable.table()))
                        .findColumn(column.name())
                        .isEmpty(),
                "ADD COLUMN " + SqlQuoting.quote(column.name()) + " "
                        + MysqlDdl.buildTypeSql(column.type(), getCollations()) + " NULL");
    }

    @Override
    public void makeColumnOptional(TargetTablePlan tablePlan, String column) {
        LogicalTable table = findTable(tablePlan).orElseThrow();
        if (listRequiredColumns(table).stream().anyMatch(column::equalsIgnoreCase)
                && !table.definition().findIdentityIndex().orElseThrow().covers(column)) {
            alterTable(
                    tablePlan,
                    physicalTable -> true,
                    "MODIFY COLUMN " + SqlQuoting.quote(column) + " "
                            + table.definition().getColumn(column).getTypeSql() + " NULL");
        }
    }

    /** Alters the reference table last, so that an interrupted change is retried. */
    private void alterTable(TargetTablePlan tablePlan, Predicate<PhysicalTable> needsChange, String clause) {
        LogicalTable table = findTable(tablePlan).orElseThrow();
        if (endpoint instanceof ClusterEndpoint cluster
                && cluster.readTopology().getJob() != null) {
            throw createRejection(
                    ErrorCode.JOB_IN_PROGRESS,
                    tablePlan,
                    "must be altered, which is not allowed during a rebalance. End the rebalance, and"
                            + " run the job again.");
        }
        Lists.reverse(table.getAllPhysicalTables()).stream()
                .filter(needsChange)
                .forEach(physicalTable -> writer.run(physicalTable.server(), connection -> {
                    ServerFlavor.sizeSortBuffer(connection, tablePlan.estimateRowCount());
                    connection.update("ALTER TABLE " + physicalTable.getQuotedName() + " " + clause);
                }));
        if (endpoint instanceof ClusterEndpoint cluster) {
            // Makes the drivers reload the schema.
            new TopologyPublisher(cluster.getStore(), endpoint.getAdminPool())
                    .update(current -> current.getSchemaChange() != null
                            ? current
                            : current.next(draft -> draft.schemaChange(null)));
        }
        catalog = null;
    }

    @Override
    public void revokeToken() {
        writer.revokeToken();
    }

    @Override
    public void close() {
        writer.close();
    }
}

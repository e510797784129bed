package io.ringshift.connectors.postgresql;

import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.pipeline.SinkTable;
import io.ringshift.connectors.mysql.pipeline.TableSink;
import io.ringshift.connectors.mysql.transform.OutputColumn;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.mysql.Index;
import io.ringshift.replication.job.EndpointConfig;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;

/** A schema in PostgreSQL, as a target. */
public final class PostgresDatabase extends TableSink {
    /** Rows arrive in no order among tables, and a trigger's effects on the source arrive as rows of their own. */
    static final String ACT_AS_REPLICA = "SET LOCAL session_replication_role = replica";

    private static final String INSUFFICIENT_PRIVILEGE = "42501";
    private static final String PROGRAM_LIMIT_EXCEEDED = "54000";

    private final PostgresUrl url;

    private final Consumer<String> notices;
    private final PostgresConnectionPool connectionPool;
    private final PostgresFence token;

    public PostgresDatabase(
            EndpointConfig location,
            MysqlEndpoint source,
            SyncState state,
            CredentialsProvider passwords,
            Consumer<String> notices) {
        super(source, state);
        Shard server = location.getServers("target").get(0);
        this.url = PostgresUrl.parse(server.url());

        this.notices = notices;
        this.connectionPool = new PostgresConnectionPool(
                url, () -> passwords.readPassword(server), PostgresFence.getApplicationName(state));
        this.token = new PostgresFence(connectionPool, url, state);
    }

    private Optional<PostgresTableMetadata> findTable(TargetTablePlan tablePlan) {
        return connectionPool.call(connection -> findTable(connection, tablePlan));
    }

    private Optional<PostgresTableMetadata> findTable(PostgresConnection connection, TargetTablePlan tablePlan)
            throws SQLException {
        return PostgresTableMetadata.read(connection, url.qualifyTableName(tablePlan.name()));
    }

    private PostgresTableMetadata requireTable(TargetTablePlan tablePlan) {
        return findTable(tablePlan)
                .orElseThrow(() -> createRejection(
                        ErrorCode.TABLE_NOT_FOUND,
                        tablePlan,
                        "no longer exists. Restore it, or remove the job and create it again."));
    }

    private RingshiftException createRejection(ErrorCode errorCode, TargetTablePlan tablePlan, String problem) {
        return RingshiftException.refused(
                errorCode, connectionPool.getLabel() + ": the table " + tablePlan.name() + " " + problem);
    }

    @Override
    public List<String> listColumnNames(TargetTablePlan tablePlan) {
        return findTable(tablePlan).stream()
                .flatMap(table -> table.attributes().stream())
                .map(PostgresColumn::name)
                .toList();
    }

    @Override
    public SinkTable openTable(TargetTablePlan tablePlan) {
        requireUsable(tablePlan, false);
        PostgresTableMetadata relation = requireTable(tablePlan);
        if (!relation.durable()) {
            throw createRejection(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    tablePlan,
                    "must be a logged table that no other table inherits from. Specify another target.");
        }
        if (!relation.writable()) {
            throw createRejection(
                    ErrorCode.PRIVILEGE_MISSING,
                    tablePlan,
                    "needs SELECT, INSERT, UPDATE and DELETE for " + url.user()
                            + ", without row security. Grant these privileges.");
        }
        if (relation.getKeyColumns().isEmpty()) {
            throw createRejection(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    tablePlan,
                    "needs a primary key, or a unique key on NOT NULL columns. Add one.");
        }
        if (relation.uniqueIndexes().stream().anyMatch(PostgresTableMetadata.UniqueIndex::deferrable)) {
            throw createRejection(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    tablePlan,
                    "has a DEFERRABLE key, which the job could not rely on. Make it NOT DEFERRABLE.");
        }
        requireNoActiveTriggers(tablePlan, relation);
        PostgresTable table =
                new PostgresTable(connectionPool, token, url.qualifyTableName(tablePlan.name()), relation, tablePlan);
        requireColumns(tablePlan, relation, table);
        return table;
    }

    private void requireColumns(TargetTablePlan tablePlan, PostgresTableMetadata relation, PostgresTable table) {
        for (PostgresColumn column : relation.attributes()) {
            if (column.required()
                    && table.getBindings().stream()
                            .noneMatch(binding -> binding.to().equals(column))) {
                throw createRejection(
                        ErrorCode.SCHEMA_MISMATCH,
                        tablePlan,
                        "needs a value for " + column.name()
                                + ", which the job does not write. Add it to the select, or give the column a default.");
            }
        }
        for (PostgresColumnBinding binding : table.getBindings()) {
            if (table.isKey(binding) && !binding.isUsableInKey()) {
                throw createRejection(
                        ErrorCode.UNSUPPORTED_SCHEMA,
                        tablePlan,
                        "has " + binding.to().name()
                                + " in its key, whose type or collation does not compare values exactly. Change it to "
                                + PostgresDdl.toPostgresType(
                                        tablePlan, binding.from().name())
                                + ", with a deterministic collation if that is text, or choose another key.");
            }
            if (!table.isKey(binding) && binding.to().alwaysIdentity()) {
                throw createRejection(
                        ErrorCode.UNSUPPORTED_SCHEMA,
                        tablePlan,
                        "always generates " + binding.to().name() + ". Make it GENERATED BY DEFAULT AS IDENTITY.");
            }
        }
    }

    private void requireNoActiveTriggers(TargetTablePlan tablePlan, PostgresTableMetadata relation) {
        for (PostgresTableMetadata.WriteSideEffect sideEffect : relation.sideEffects()) {
            if (sideEffect.firesOnReplica()) {
                throw createRejection(
                        ErrorCode.UNSUPPORTED_SCHEMA,
                        tablePlan,
                        "has the " + sideEffect.name()
                                + ", which would fire for the job's writes. Enable it without ALWAYS or REPLICA, or"
                                + " disable it.");
            }
        }
        if (!relation.sideEffects().isEmpty() && !connectionPool.call(PostgresDatabase::mayActAsReplica)) {
            throw createRejection(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    tablePlan,
                    "has the " + relation.sideEffects().get(0).name()
                            + ", which must not fire for the job's writes. Drop it, or GRANT SET ON PARAMETER"
                            + " session_replication_role TO "
                            + Identifiers.quote(url.user()) + ".");
        }
    }

    private static boolean mayActAsReplica(PostgresConnection connection) throws SQLException {
        try {
            connection.connection().setAutoCommit(false);
            connection.execute(ACT_AS_REPLICA);
            return true;
        } catch (SQLException e) {
            if (PostgresConnectionPool.getSqlState(e).equals(INSUFFICIENT_PRIVILEGE)) {
                return false;
            }
            throw e;
        }
    }

    private void requireUsable(TargetTablePlan tablePlan, boolean toCreate) {
        if (tablePlan.spec().shardKey() != null) {
            throw createRejection(
                    ErrorCode.INVALID_ARGUMENT,
                    tablePlan,
                    "is not in the cluster, so it has no shard key. Did you mean primary-key?");
        }
        connectionPool.call(connection -> {
            if (!connection.queryBoolean("SELECT current_setting('server_encoding') = 'UTF8'")) {
                throw RingshiftException.refused(
                        ErrorCode.SERVER_MISCONFIGURED,
                        connectionPool.getLabel()
                                + " cannot store all Unicode text. Specify a database with the encoding UTF8.");
            }
            if ((toCreate || !token.isInstalled(connection))
                    && !connection.queryBoolean(
                            "SELECT COALESCE((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = ?),"
                                    + " has_database_privilege(current_database(), 'CREATE'))",
                            url.schema())) {
                throw RingshiftException.refused(
                        ErrorCode.PRIVILEGE_MISSING,
                        connectionPool.getLabel() + " does not allow " + url.user() + " to create tables in the schema "
                                + url.schema()
                                + ". Create the schema if it is missing, and grant USAGE and CREATE on it.");
            }
            return true;
        });
    }

    @Override
    public void requireCreatable(TargetTablePlan tablePlan) {
        requireUsable(tablePlan, true);
        new PostgresDdl(tablePlan, url).buildCreateSql();
    }

    @Override
    public void fencePreviousRunners() {
        token.fenceEarlierRunners();
    }

    @Override
    public void createTable(TargetTablePlan tablePlan) {
        token.runFencedTransaction(connection -> {
            if (findTable(connection, tablePlan).isEmpty()) {
                connection.executeAll(new PostgresDdl(tablePlan, url).buildCreateSql());
            }
        });
    }

    @Override
    public void createDeferredIndexes(TargetTablePlan tablePlan) {
        PostgresDdl ddl = new PostgresDdl(tablePlan, url);
        PhysicalTable referenceTable = tablePlan.getFirstInput().getReferenceTable();
        List<String> nonUniqueIndexNames = source.call(
                referenceTable.server(),
                sourceConnection -> sourceConnection.queryList(
                        "SELECT index_name FROM information_schema.statistics WHERE table_schema = DATABASE()"
                                + " AND table_name = ? AND non_unique AND index_type = 'BTREE'",
                        row -> row.getString(1),
                        referenceTable.table()));
        ddl.streamSecondaryIndexes()
                .filter(index -> nonUniqueIndexNames.contains(index.name()))
                .forEach(index -> ddl.buildIndexSql(index).ifPresent(sql -> buildIndex(tablePlan, index, sql)));
        token.runFencedTransaction(
                connection -> connection.execute("ANALYZE " + url.qualifyTableName(tablePlan.name())));
    }

    private void buildIndex(TargetTablePlan tablePlan, Index index, String sql) {
        try {
            token.runFencedTransaction(connection -> connection.execute(sql));
        } catch (RingshiftException e) {
            if (!(e.getCause() instanceof SQLException cause
                    && PostgresConnectionPool.getSqlState(cause).equals(PROGRAM_LIMIT_EXCEEDED))) {
                throw e;
            }
            notices.accept(
                    e.getMessage() + " The index " + index.name() + " of " + tablePlan.name() + " was not created.");
        }
    }

    @Override
    public void addColumn(TargetTablePlan tablePlan, OutputColumn column) {
        alterTable(
                tablePlan, "ADD COLUMN IF NOT EXISTS " + new PostgresDdl(tablePlan, url).buildColumnSql(column.name()));
    }

    @Override
    public void makeColumnOptional(TargetTablePlan tablePlan, String column) {
        PostgresTableMetadata table = requireTable(tablePlan);
        PostgresColumn releasedColumn = table.getColumn(column);
        if (releasedColumn.required() && !table.getKeyColumns().contains(releasedColumn.name())) {
            alterTable(tablePlan, "ALTER COLUMN " + releasedColumn.getQuotedName() + " DROP NOT NULL");
        }
    }

    private void alterTable(TargetTablePlan tablePlan, String clause) {
        token.runFencedTransaction(connection ->
                connection.execute("ALTER TABLE " + url.qualifyTableName(tablePlan.name()) + " " + clause));
    }

    /**
     * Prepares the tables for the applications' writes: adds identity columns, and the source's defaults to the tables
     * that the job created. It rejects what would fail the cutover later, before it changes anything.
     *
     * @param nextSourceId reads the lowest ID that a table plan's sources have not generated
     * @return the step that advances the sequences, to run once the source is write-blocked and drained
     */
    public Runnable prepareCutover(List<TargetTablePlan> tablePlans, ToLongFunction<TargetTablePlan> nextSourceId) {
        List<String> defaultStatements = tablePlans.stream()
                .filter(tablePlan -> connectionPool.call(new PostgresDdl(tablePlan, url)::isCreatedByJob))
                .flatMap(tablePlan -> translateDefaults(tablePlan).stream())
                .toList();
        token.runFencedTransaction(connection -> {
            // ALTER TABLE waits for open transactions, and blocks other statements meanwhile.
            connection.execute("SET LOCAL lock_timeout = '2s'");
            for (TargetTablePlan tablePlan : tablePlans) {
                Sequences sequences = readSequences(connection, tablePlan);
                sequences.createMissing(connection);
                sequences.checkAdvance(connection, nextSourceId.applyAsLong(tablePlan));
            }
            connection.executeAll(defaultStatements);
        });
        return () -> token.runFencedTransaction(connection -> {
            for (TargetTablePlan tablePlan : tablePlans) {
                readSequences(connection, tablePlan).advance(connection, nextSourceId.applyAsLong(tablePlan));
            }
        });
    }

    private List<String> translateDefaults(TargetTablePlan tablePlan) {
        PostgresTableMetadata relation = requireTable(tablePlan);
        Shard server = tablePlan.getFirstInput().getReferenceTable().server();
        return source.call(
                server, sourceConnection -> ColumnDefaults.translate(tablePlan, url, relation, sourceConnection));
    }

    private Sequences readSequences(PostgresConnection connection, TargetTablePlan tablePlan) throws SQLException {
        return new Sequences(tablePlan, url, findTable(connection, tablePlan).orElseThrow());
    }

    @Override
    public void revokeToken() {
        token.revokeToken();
    }

    @Override
    public void close() {
        connectionPool.close();
    }
}

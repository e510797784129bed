package io.ringshift.connectors.postgresql;

import io.ringshift.connectors.mysql.endpoint.FencedMysqlWriter;
import io.ringshift.replication.Fence;
import io.ringshift.replication.JobFencedException;
import io.ringshift.replication.job.SyncState;
import java.sql.SQLException;

/**
 * The {@link Fence} of one job in a PostgreSQL schema. Runners are found by their application names.
 */
final class PostgresFence extends Fence<PostgresConnection, SQLException> {
    /**
     * Token value of a removed job. The row is kept, because otherwise a paused runner could insert a new one when it
     * resumes.
     */
    private static final long REMOVED = Long.MAX_VALUE;

    private final PostgresConnectionPool pool;
    private final PostgresUrl url;
    private final String table;
    private final String jobId;

    PostgresFence(PostgresConnectionPool pool, PostgresUrl url, SyncState state) {
        this(pool, url, state.getId(), state.getFencingToken());
    }

    private PostgresFence(PostgresConnectionPool pool, PostgresUrl url, String jobId, long fencingToken) {
        super(fencingToken);
        this.pool = pool;
        this.url = url;
        this.table = url.qualifyTableName(FencedMysqlWriter.TOKEN_TABLE);
        this.jobId = jobId;
    }

    /** The application name of a runner's connections, by which a later runner finds them. */
    static String getApplicationName(SyncState state) {
        return getApplicationNamePrefix(state.getId()) + state.getFencingToken();
    }

    private static String getApplicationNamePrefix(String jobId) {
        return "ringshift " + jobId + " ";
    }

    /** Fences previous runners. Creates the schema if it does not exist. */
    void fenceEarlierRunners() {
        pool.runInTransaction(this::raiseToken);
        runFencedTransaction(connection -> {});
    }

    /** Permanently fences all runners of the job. */
    void revokeToken() {
        if (pool.call(this::isInstalled)) {
            pool.runInTransaction(new PostgresFence(pool, url, jobId, REMOVED)::raiseToken);
        }
    }

    /** A lock timeout aborts the transaction, which the pool then repeats from the eviction. */
    @Override
    protected boolean tryStoreToken(PostgresConnection connection) throws SQLException {
        connection.execute("SET LOCAL lock_timeout = '2s'");
        if (!isInstalled(connection)) {
            createTokenTable(connection);
        }
        connection.execute(
                "INSERT INTO " + table
                        + " AS t VALUES (?, ?) ON CONFLICT (job) DO UPDATE SET fence = GREATEST(t.fence, EXCLUDED.fence)",
                jobId,
                fencingToken);
        return true;
    }

    @Override
    protected long readToken(PostgresConnection connection, boolean isLocking) throws SQLException {
        String sql = "SELECT fence FROM " + table + " WHERE job = ?" + (isLocking ? " FOR SHARE" : "");
        return connection.queryList(sql, row -> row.getLong(1), jobId).stream()
                .findFirst()
                .orElse(0L);
    }

    @Override
    protected void evictEarlierRunners(PostgresConnection connection) throws SQLException {
        connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
                        + " AND CASE WHEN application_name ~ ? THEN split_part(application_name, ' ', 3)::bigint < ? END",
                "^" + getApplicationNamePrefix(jobId) + "[0-9]{1,18}$",
                fencingToken);
    }

    boolean isInstalled(PostgresConnection connection) throws SQLException {
        return connection.queryBoolean("SELECT to_regclass(?) IS NOT NULL", table);
    }

    private void createTokenTable(PostgresConnection connection) throws SQLException {
        // IF NOT EXISTS fails when two jobs create the same thing at once.
        connection.execute("SELECT pg_advisory_xact_lock(hashtext(?))", table);
        // IF NOT EXISTS also requires the CREATE privilege when the schema already exists.
        if (!connection.queryBoolean("SELECT TRUE FROM pg_namespace WHERE nspname = ?", url.schema())) {
            connection.execute("CREATE SCHEMA " + Identifiers.quote(url.schema()));
        }
        connection.execute("CREATE TABLE IF NOT EXISTS " + table + " (job text PRIMARY KEY, fence bigint NOT NULL)");
    }

    /**
     * Runs {@code work} in a transaction that checks the token. It must be idempotent, and may include DDL.
     *
     * @throws JobFencedException if another runner has raised the token
     */
    void runFencedTransaction(PostgresConnectionPool.Action work) {
        pool.runInTransaction(connection -> {
            requireToken(connection, true);
            work.run(connection);
        });
    }
}

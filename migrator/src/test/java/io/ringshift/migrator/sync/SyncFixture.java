package io.ringshift.migrator.sync;

import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.migrator.CutoverOptions;
import io.ringshift.migrator.JobListener;
import io.ringshift.migrator.Progress;
import io.ringshift.migrator.Rebalancer;
import io.ringshift.migrator.TransferWorkload;
import io.ringshift.migrator.backup.SyncRecovery;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.awaitility.core.ThrowingRunnable;

/** A new cluster on the shared servers, with helpers to create databases and jobs, and to query servers directly. */
final class SyncFixture implements AutoCloseable {
    final String name = SharedServers.uniqueName("sync");
    final MysqlServer server = SharedServers.mysql(0);
    final RingStore store = RingStore.connect(SharedServers.zooKeeper().connectString(), name);
    final CredentialsProvider passwords =
            new CredentialsProvider(Map.of(CredentialsProvider.DEFAULT_VARIABLE, server.password()));
    final AdminConnectionPool fleet = new AdminConnectionPool(passwords);
    final List<String> notices = new CopyOnWriteArrayList<>();
    final JobListener listener = new JobListener() {
        @Override
        public void onProgress(Progress progress) {}

        @Override
        public void onNotice(String message) {
            notices.add(message);
        }
    };

    private final List<BackgroundJob> runningJobs = new ArrayList<>();

    /** A database that is accessed directly, bypassing ringshift. */
    record Db(MysqlServer server, String name) {
        String getUrl() {
            return server.url(name);
        }

        Db executeSql(String... statements) {
            server.execute(name, statements);
            return this;
        }

        /** Each row as its values with '|' between them, sorted. */
        List<String> queryRows(String query) {
            try (Connection connection = server.connect(name);
                    Statement statement = connection.createStatement()) {
                statement.execute("SET time_zone = '+00:00'");
                return SyncFixture.queryRows(statement.executeQuery(query));
            } catch (SQLException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    /** A job that runs until it is closed. */
    static final class BackgroundJob implements AutoCloseable {
        private final FutureTask<SyncStatus> task;
        private final Thread thread;

        BackgroundJob(Callable<SyncStatus> run) {
            task = new FutureTask<>(run);
            thread = new Thread(task);
            thread.start();
        }

        /** Waits until {@code check} passes, and fails at once if the job does. */
        void waitUntil(ThrowingRunnable check) {
            await().atMost(Duration.ofSeconds(60))
                    .pollInterval(Duration.ofMillis(100))
                    .failFast(this::requireRunning)
                    .untilAsserted(check);
        }

        private void requireRunning() throws Exception {
            if (task.isDone()) {
                throw new AssertionError("The job has ended: " + task.get());
            }
        }

        String awaitFailureMessage() {
            return assertThatThrownBy(() -> task.get(60, TimeUnit.SECONDS))
                    .isInstanceOf(ExecutionException.class)
                    .actual()
                    .getCause()
                    .getMessage();
        }

        @Override
        public void close() {
            thread.interrupt();
            Uninterruptibles.joinUninterruptibly(thread);
        }
    }

    SyncFixture() {
        store.init();
    }

    static List<String> queryRows(ResultSet result) throws SQLException {
        List<String> rows = new ArrayList<>();
        while (result.next()) {
            StringJoiner row = new StringJoiner("|");
            for (int i = 1; i <= result.getMetaData().getColumnCount(); i++) {
                row.add(result.getString(i));
            }
            rows.add(row.toString());
        }
        Collections.sort(rows);
        return rows;
    }

    static List<String> queryRows(List<Db> databases, String query) {
        return databases.stream()
                .flatMap(database -> database.queryRows(query).stream())
                .sorted()
                .toList();
    }

    /** Returns a reference to a database that does not exist yet. */
    Db referenceDatabase(String label) {
        return new Db(server, name + "_" + label);
    }

    Db createDatabase(String label, String... statements) {
        return createDatabase(server, label, statements);
    }

    Db createDatabase(MysqlServer mysqlServer, String label, String... statements) {
        mysqlServer.execute("", "CREATE DATABASE " + name + "_" + label + " CHARACTER SET utf8mb4");
        return new Db(mysqlServer, name + "_" + label).executeSql(statements);
    }

    SyncService createSyncService() {
        return new SyncService(store, passwords, listener);
    }

    SyncEndpoints openEndpoints(SyncState state) {
        return SyncEndpoints.open(new SyncSession(store, passwords, fleet, listener, new HashMap<>()), state);
    }

    /** Stores the job "job". {@code tables} is the YAML of its list of tables. */
    List<TablePreview> createJob(String from, String to, String tables) {
        return createSyncService()
                .create(SyncSpecParser.parse(
                        "job.yaml", "name: job\nfrom: " + from + "\nto: " + to + "\ntables:\n" + tables.indent(2)));
    }

    /** Stores the two-way job "job" for the table {@code t}. */
    void createTwoWayJob(Db from, Db to) {
        createSyncService()
                .create(SyncSpecParser.parse(
                        "job.yaml",
                        "{name: job, from: '" + from.getUrl() + "', to: '" + to.getUrl()
                                + "', two-way: true, tables: [{source: t}]}"));
    }

    /** Shards the table of a {@link TransferWorkload} over two servers. */
    void createShardedAccounts() {
        addShard("s0", createDatabase("s0", TransferWorkload.TABLE, TransferWorkload.INSERT));
        new TableAdmin(store, fleet).add("accounts", "id", true, List.of());
        addShard("s1", createDatabase(SharedServers.mysql(1), "s1"));
        rebalance();
        createRebalancer().cleanup(false);
    }

    SyncStatus catchUp() {
        return createSyncService().catchUp("job");
    }

    /** Deletes the job's nodes, and recovers it from the backup in {@code source}. */
    void loseAndRecoverJob(Db source) {
        new SyncJobStore(store).remove("job");
        SyncRecovery recovery = new SyncRecovery(store, fleet);
        recovery.restore(recovery.createPlan(List.of(Shard.of("given", source.getUrl(), 0)), List.of()));
    }

    BackgroundJob startJob() {
        runningJobs.add(new BackgroundJob(() -> createSyncService().run("job")));
        return runningJobs.get(runningJobs.size() - 1);
    }

    void addShard(String shard, Db database) {
        new ShardAdmin(store, fleet).add(Shard.of(shard, database.getUrl(), 1));
    }

    Rebalancer createRebalancer() {
        return new Rebalancer(store, passwords, listener);
    }

    void rebalance() {
        createRebalancer().apply(createRebalancer().createPlan(), false, CutoverOptions.DEFAULT);
    }

    /** An application's connection, through the driver. */
    Connection openDriverConnection() throws SQLException {
        return DriverManager.getConnection(
                "jdbc:ringshift://" + SharedServers.zooKeeper().connectString() + "/" + name,
                server.user(),
                server.password());
    }

    /** A database with the table hard_values. The test is skipped where the script that fills it is missing. */
    Db createEdgeCaseDatabase() throws IOException {
        Path values = Path.of(System.getProperty("ringshift.data", "../../shared/data"), "hard-values.sql");
        assumeTrue(Files.exists(values), "Skipped: there is no " + values);
        Db db = createDatabase("from");
        Path script = Files.writeString(
                Files.createTempFile("hard", ".sql"), "USE " + db.name() + ";\n" + Files.readString(values));
        db.server().source(script);
        Files.delete(script);
        db.executeSql("CALL add_hard_values(1)");
        return db;
    }

    @Override
    public void close() {
        runningJobs.forEach(BackgroundJob::close);
        fleet.close();
        store.close();
    }
}

package io.ringshift.migrator;

import com.google.common.base.Throwables;
import com.google.common.util.concurrent.RateLimiter;
import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.cluster.TransactionResolver;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Topology;
import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.EnumSet;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Main class of the processes of {@link AtomicBankTest}. Each line of output starts with an {@link Event}. A process runs
 * until it is killed, and continues after any error that a fault can cause.
 */
final class AtomicBankProcess {
    static final int ACCOUNT_COUNT = 200;
    static final long INITIAL_BALANCE = 1000;
    static final String[] SCHEMA = {
        "CREATE TABLE accounts (account_id BIGINT PRIMARY KEY, balance BIGINT NOT NULL)",
        "CREATE TABLE ledger (account_id BIGINT, transfer_id BIGINT, amount BIGINT NOT NULL, PRIMARY KEY (account_id, transfer_id))",
        TestCluster.buildFillSql("accounts", ACCOUNT_COUNT, "n, " + INITIAL_BALANCE)
    };

    private static final int TRANSFER_THREAD_COUNT = 3;
    private static final long TRANSFER_IDS_PER_THREAD = 1_000_000;
    private static final Duration EVICTION_TIMEOUT = Duration.ofSeconds(3);

    private static final Set<ErrorCode> FAILURE_CODES = Set.of(
            ErrorCode.VERIFICATION_FAILED,
            ErrorCode.BINLOG_UNRECOVERABLE,
            ErrorCode.EXTERNAL_WRITER,
            ErrorCode.KEY_COLLISION,
            ErrorCode.ROW_REJECTED,
            ErrorCode.CORRUPT_METADATA,
            ErrorCode.INTERNAL_ERROR);

    enum Role {
        /** Runs transfers, and reads the total in snapshots. */
        CLIENT,
        /** A client that locks the two accounts of a transfer in ascending order. */
        DEADLOCK_FREE_CLIENT,
        /** Resolves prepared branches and purges decisions far more often than a client does. */
        RESOLVER,
        /** Runs random rebalance commands, and never repairs. */
        JOB_RUNNER
    }

    enum Event {
        /** The transfer with this ID is about to commit. */
        COMMITTING,
        COMMITTED,
        /** The application has rolled the transfer back, or the driver has reported that it did not commit. */
        ROLLED_BACK,
        /** A snapshot has shown this number of accounts and this total. */
        SNAPSHOT,
        /** A cutover or a rollback has reached this step. */
        CUTOVER_STEP,
        /** An error that a fault can cause. */
        ERROR,
        /** An error that no fault may cause. */
        FAILURE
    }

    @FunctionalInterface
    private interface Iteration {
        void run() throws SQLException;
    }

    private final String zooKeeper;
    private final String clusterName;
    private final String user;
    private final String url;
    private final Role role;

    private AtomicBankProcess(String zooKeeper, String clusterName, String user, String url, Role role) {
        this.zooKeeper = zooKeeper;
        this.clusterName = clusterName;
        this.user = user;
        this.url = url;
        this.role = role;
    }

    /** {@code processNumber} must be unique, because transfer IDs are derived from it. A client connects to the JDBC {@code url}. */
    static ProcessBuilder createBuilder(TestCluster cluster, String url, Role role, int processNumber, long seed) {
        ProcessBuilder builder = ShopProcess.createJvmBuilder(
                AtomicBankProcess.class,
                cluster.zooKeeper,
                cluster.name,
                cluster.getServer(0).user(),
                role.name(),
                String.valueOf(processNumber),
                String.valueOf(seed),
                url);
        builder.environment()
                .put(CredentialsProvider.DEFAULT_VARIABLE, cluster.getServer(0).password());
        return builder;
    }

    public static void main(String[] arguments) throws IOException {
        AtomicBankProcess process = new AtomicBankProcess(
                arguments[0], arguments[1], arguments[2], arguments[6], Role.valueOf(arguments[3]));
        int processNumber = Integer.parseInt(arguments[4]);
        Random random = new Random(Long.parseLong(arguments[5]) * 1_000_003 + processNumber * 7919L);
        switch (process.role) {
            case CLIENT, DEADLOCK_FREE_CLIENT -> process.startClient(processNumber, random);
            case RESOLVER -> startLoop(process::runResolver);
            case JOB_RUNNER -> startLoop(() -> process.runJobs(random));
        }
        RestartableJvm.exitWithParent();
    }

    private static void report(Event event, Object detail) {
        System.out.println(
                event + " " + (event == Event.ERROR ? detail.toString().replace('\n', ' ') : detail));
    }

    private static void startLoop(Iteration iteration) {
        new Thread(() -> {
                    while (true) {
                        try {
                            iteration.run();
                        } catch (SQLException | MysqlException e) {
                            report(Event.ERROR, e);
                        } catch (RingshiftException e) {
                            report(
                                    FAILURE_CODES.contains(e.getErrorCode()) ? Event.FAILURE : Event.ERROR,
                                    e.getErrorCode() + ": " + e.getMessage());
                        } catch (RuntimeException e) {
                            report(Event.FAILURE, Throwables.getStackTraceAsString(e));
                        }
                        ParallelTasks.sleep(300);
                    }
                })
                .start();
    }

    /** {@code prefersBinaryProtocol} applies only to a proxy. */
    private Connection connect(boolean prefersBinaryProtocol) throws SQLException {
        return DriverManager.getConnection(
                prefersBinaryProtocol && url.startsWith("jdbc:mysql:") ? url + "?useServerPrepStmts=true" : url,
                user,
                System.getenv(CredentialsProvider.DEFAULT_VARIABLE));
    }

    private void startClient(int processNumber, Random random) {
        for (int thread = 0; thread < TRANSFER_THREAD_COUNT; thread++) {
            AtomicLong lastId =
                    new AtomicLong((processNumber * TRANSFER_THREAD_COUNT + thread) * TRANSFER_IDS_PER_THREAD);
            boolean prefersBinaryProtocol = thread % 2 == 0;
            startLoop(() -> {
                try (Connection connection = connect(prefersBinaryProtocol)) {
                    connection.setAutoCommit(false);
                    while (true) {
                        transfer(connection, lastId.incrementAndGet(), random);
                        ParallelTasks.sleep(random.nextInt(40));
                    }
                }
            });
        }
        startLoop(this::readSnapshots);
    }

    private void transfer(Connection connection, long transferId, Random random) throws SQLException {
        int payerIndex = random.nextInt(ACCOUNT_COUNT);
        int payeeIndex = (payerIndex + 1 + random.nextInt(ACCOUNT_COUNT - 1)) % ACCOUNT_COUNT;
        long amount = 1L + random.nextInt(100);
        if (role == Role.DEADLOCK_FREE_CLIENT && payerIndex > payeeIndex) {
            int lowerIndex = payeeIndex;
            payeeIndex = payerIndex;
            payerIndex = lowerIndex;
        }
        boolean isCommitting = false;
        try {
            postEntry(connection, payerIndex + 1, transferId, -amount);
            postEntry(connection, payeeIndex + 1, transferId, amount);
            if (random.nextInt(20) == 0) {
                connection.rollback();
                report(Event.ROLLED_BACK, transferId);
            } else {
                report(Event.COMMITTING, transferId);
                isCommitting = true;
                connection.commit();
                report(Event.COMMITTED, transferId);
            }
        } catch (SQLException e) {
            boolean hasLostProxy = connection.isClosed();
            if (!"08007".equals(e.getSQLState()) && !(isCommitting && hasLostProxy)) {
                report(Event.ROLLED_BACK, transferId);
            }
            report(Event.ERROR, e.getSQLState() + ": " + e.getMessage());
            connection.rollback();
            ParallelTasks.sleep(100);
        }
    }

    private static void postEntry(Connection connection, long account, long transferId, long amount)
            throws SQLException {
        try (PreparedStatement update =
                        connection.prepareStatement("UPDATE accounts SET balance = balance + ? WHERE account_id = ?");
                PreparedStatement insert = connection.prepareStatement(
                        "INSERT INTO ledger (account_id, transfer_id, amount) VALUES (?, ?, ?)")) {
            update.setLong(1, amount);
            update.setLong(2, account);
            if (update.executeUpdate() != 1) {
                report(Event.FAILURE, "The UPDATE has not found account " + account);
            }
            insert.setLong(1, account);
            insert.setLong(2, transferId);
            insert.setLong(3, amount);
            insert.executeUpdate();
        }
    }

    /** Reads the even and the odd accounts with separate statements, which must share one snapshot. */
    private void readSnapshots() throws SQLException {
        try (Connection connection = connect(false);
                Statement statement = connection.createStatement()) {
            while (true) {
                statement.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT");
                long accountCount = 0;
                long total = 0;
                for (int remainder = 0; remainder < 2; remainder++) {
                    try (ResultSet row = statement.executeQuery(
                            "SELECT COUNT(*), SUM(balance) FROM accounts WHERE account_id % 2 = " + remainder)) {
                        row.next();
                        accountCount += row.getLong(1);
                        total += row.getLong(2);
                    }
                }
                report(Event.SNAPSHOT, accountCount + " " + total);
                statement.execute("COMMIT");
                ParallelTasks.sleep(200);
            }
        }
    }

    private void runResolver() {
        try (RingStore store = RingStore.connect(zooKeeper, clusterName);
                AdminConnectionPool adminPool = new AdminConnectionPool(new CredentialsProvider(System.getenv()))) {
            TransactionResolver resolver = new TransactionResolver(adminPool);
            while (true) {
                Topology topology = store.read();
                resolver.resolveReachable(topology, resolver.listPrepared(topology, topology.getServingShards()));
                resolver.purgeDecisions(store::read);
                ParallelTasks.sleep(200);
            }
        }
    }

    private void runJobs(Random random) {
        CredentialsProvider credentials = new CredentialsProvider(System.getenv());
        try (RingStore store = RingStore.connect(zooKeeper, clusterName);
                AdminConnectionPool adminPool = new AdminConnectionPool(credentials)) {
            JobListener listener = new JobListener() {
                private final RateLimiter progressLimiter = RateLimiter.create(0.5);

                @Override
                public void onProgress(Progress progress) {
                    if (progressLimiter.tryAcquire()) {
                        System.out.println(progress);
                    }
                }

                @Override
                public void onNotice(String message) {
                    System.out.println(message);
                }

                @Override
                public void onEvent(WorkflowEvent event) {
                    if (EnumSet.range(WorkflowEvent.CHECKED, WorkflowEvent.DECIDED)
                            .contains(event)) {
                        report(Event.CUTOVER_STEP, event);
                    }
                }
            };
            Rebalancer rebalancer = new Rebalancer(store, credentials, listener, EVICTION_TIMEOUT);
            RandomCommandGenerator generator =
                    new RandomCommandGenerator(store, new ShardAdmin(store, adminPool), rebalancer, random);
            rebalancer.resume();
            while (true) {
                RandomCommandGenerator.Step step = generator.generateStep();
                System.out.println(step);
                step.command().run(rebalancer, step.percent());
            }
        }
    }
}

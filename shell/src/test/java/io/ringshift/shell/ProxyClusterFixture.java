package io.ringshift.shell;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.PortAllocator;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.shell.ShellProcessFixture.RunningProcess;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.jar.Attributes;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A bank on three servers with default limits, and {@code ringshift proxy} processes with a 256 MiB heap in front of it. */
final class ProxyClusterFixture implements AutoCloseable {
    static final int ACCOUNT_COUNT = 2000;
    static final String BINARY_PROTOCOL = "useServerPrepStmts=true";

    final List<MysqlServer> servers =
            MysqlServer.start(3, "--max-connections=151", "--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0");
    final EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
    final ExecutorService threads = Executors.newCachedThreadPool();

    private static final String DATABASE = "bank";
    private final InProcessShell shell = new InProcessShell();
    private final Path directory;
    private final List<RunningProcess> processes = new ArrayList<>();

    /** A proxy's process, and the port that it listens on once it has started. */
    record LaunchedProxy(RunningProcess running, int port) {
        LaunchedProxy awaitStart() {
            running.awaitText("Proxy started");
            return this;
        }
    }

    @FunctionalInterface
    interface IndexedTask {
        void run(int index) throws Exception;
    }

    /** Each account has a note of about 1,000 characters, and another account as its partner. */
    ProxyClusterFixture(Path directory) throws IOException {
        this.directory = directory;
        servers.get(0).execute("", "CREATE DATABASE " + DATABASE);
        servers.get(0)
                .execute(
                        DATABASE,
                        "SET cte_max_recursion_depth = " + ACCOUNT_COUNT,
                        "CREATE TABLE accounts (account_id INT PRIMARY KEY, balance BIGINT NOT NULL, partner_id INT NOT NULL, note VARCHAR(1000))",
                        "CREATE TABLE ledger (account_id INT, transfer_id BIGINT, amount INT NOT NULL, PRIMARY KEY (account_id, transfer_id))",
                        "INSERT INTO accounts WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < "
                                + ACCOUNT_COUNT + ") SELECT n, 0, 1 + n % " + ACCOUNT_COUNT
                                + ", RPAD('€', 1000, SHA2(n, 512)) FROM numbers");
        shell.environment.put("RINGSHIFT_ZK", zooKeeper.connectString());
        shell.environment.put("RINGSHIFT_CLUSTER", SharedServers.uniqueName("proxied"));
        shell.environment.put("RINGSHIFT_HOME", directory.resolve("state").toString());
        shell.environment.put("RINGSHIFT_PASSWORD", servers.get(0).password());
        shell.runSuccessfully("cluster init");
        for (int i = 0; i < servers.size(); i++) {
            shell.runSuccessfully("shard add s" + i + " --url " + servers.get(i).url(DATABASE));
        }
        shell.runSuccessfully("table add accounts --key account_id");
        shell.runSuccessfully("table add ledger --key account_id");
        shell.runSuccessfully("rebalance apply --yes --budget 5s");
        shell.runSuccessfully("rebalance cleanup --yes");
        writeClassPathJar();
    }

    /** The launcher takes a directory of jars. */
    private void writeClassPathJar() throws IOException {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
        manifest.getMainAttributes()
                .put(
                        Attributes.Name.CLASS_PATH,
                        Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                                .map(entry -> Path.of(entry).toUri().toString())
                                .collect(Collectors.joining(" ")));
        new JarOutputStream(Files.newOutputStream(directory.resolve("class-path.jar")), manifest).close();
    }

    /** Starts a proxy through the launcher's script. It exits at its first {@link OutOfMemoryError}. */
    LaunchedProxy launchProxy(String... options) throws IOException {
        return launchProxy(PortAllocator.findFreePort(), options);
    }

    LaunchedProxy launchProxy(int port, String... options) throws IOException {
        List<String> command = new ArrayList<>(List.of(
                "sh",
                "-c",
                ". ../dist/src/libexec/jvm.sh && find_java && launch \"$@\"",
                "sh",
                directory.toString(),
                Main.class.getName(),
                directory.resolve("missing.jsa").toString(),
                "proxy",
                "--listen",
                "127.0.0.1:" + port));
        command.addAll(List.of(options));
        Path out = Files.createTempFile(directory, "out", ".txt");
        Path err = Files.createTempFile(directory, "err", ".txt");
        ProcessBuilder builder =
                new ProcessBuilder(command).redirectOutput(out.toFile()).redirectError(err.toFile());
        builder.environment().putAll(shell.environment);
        builder.environment().remove("RINGSHIFT_PASSWORD");
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        builder.environment()
                .put("RINGSHIFT_JAVA_OPTS", "-Xmx256m -XX:+ExitOnOutOfMemoryError -Djava.io.tmpdir=" + directory);
        RunningProcess running = new RunningProcess(builder.start(), out, err);
        processes.add(running);
        return new LaunchedProxy(running, port);
    }

    /** {@code options} are Connector/J's, which uses TLS unless they say otherwise. */
    Connection connect(int port, String options) throws SQLException {
        return DriverManager.getConnection(
                "jdbc:mysql://127.0.0.1:" + port + "/" + DATABASE + "?" + options,
                servers.get(0).user(),
                servers.get(0).password());
    }

    /** Runs {@code task} on {@code count} threads at once, and throws the first failure. */
    void runInParallel(int count, IndexedTask task) throws Exception {
        List<Callable<Boolean>> tasks = IntStream.range(0, count)
                .<Callable<Boolean>>mapToObj(index -> () -> {
                    task.run(index);
                    return true;
                })
                .toList();
        for (Future<Boolean> result : threads.invokeAll(tasks, ShellProcessFixture.TIMEOUT.toSeconds(), SECONDS)) {
            result.get();
        }
    }

    static String queryValue(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet rows = statement.executeQuery(sql)) {
            assertThat(rows.next()).as("a row").isTrue();
            return rows.getString(1);
        }
    }

    static void execute(Connection connection, String sql, Object... values) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            for (int i = 0; i < values.length; i++) {
                statement.setObject(i + 1, values[i]);
            }
            statement.execute();
        }
    }

    static void postEntry(Connection connection, int account, long transferId, int amount) throws SQLException {
        execute(connection, "UPDATE accounts SET balance = balance + ? WHERE account_id = ?", amount, account);
        execute(connection, "INSERT INTO ledger VALUES (?, ?, ?)", account, transferId, amount);
    }

    /** Runs a transaction on two random accounts, which it locks in ascending order. */
    static void transfer(Connection connection, long transferId) throws SQLException {
        int payer = ThreadLocalRandom.current().nextInt(1, ACCOUNT_COUNT / 2);
        execute(connection, "BEGIN");
        postEntry(connection, payer, transferId, -1);
        postEntry(connection, payer + ACCOUNT_COUNT / 2, transferId, 1);
        execute(connection, "COMMIT");
    }

    /** Returns the first column of {@code sql}, read directly from one server. */
    List<String> queryServer(int index, String sql) {
        try (Connection connection = servers.get(index).connect(DATABASE)) {
            return AdminConnection.wrap("The test's server", connection).queryList(sql, row -> row.getString(1));
        } catch (SQLException e) {
            throw new AssertionError(e);
        }
    }

    List<String> queryAllServers(String sql) {
        return IntStream.range(0, servers.size())
                .boxed()
                .flatMap(index -> queryServer(index, sql).stream())
                .toList();
    }

    /** Asserts that the servers have both entries of each of {@code transferIds}, no others, and no prepared branch. */
    void assertExactlyTransfers(Collection<Long> transferIds) {
        List<String> expected =
                transferIds.stream().map(String::valueOf).sorted().toList();
        for (int amount : List.of(-1, 1)) {
            assertThat(queryAllServers("SELECT transfer_id FROM ledger WHERE amount = " + amount).stream()
                            .sorted()
                            .toList())
                    .isEqualTo(expected);
        }
        assertThat(queryAllServers("SELECT account_id FROM accounts a WHERE balance <>"
                        + " (SELECT COALESCE(SUM(amount), 0) FROM ledger l WHERE l.account_id = a.account_id)"))
                .isEmpty();
        assertThat(queryAllServers("XA RECOVER")).isEmpty();
    }

    /** Kills the proxies, prints their output without the slow log, and deletes all transfers. */
    void reset() {
        for (RunningProcess running : processes) {
            running.close();
            running.process().onExit().join();
            running.readScreen()
                    .lines()
                    .filter(line -> !line.contains("io.ringshift.slow"))
                    .forEach(System.out::println);
        }
        processes.clear();
        servers.forEach(server -> server.execute(DATABASE, "DELETE FROM ledger", "UPDATE accounts SET balance = 0"));
    }

    @Override
    public void close() {
        threads.shutdownNow();
        processes.forEach(RunningProcess::close);
        servers.forEach(MysqlServer::close);
        zooKeeper.close();
    }
}

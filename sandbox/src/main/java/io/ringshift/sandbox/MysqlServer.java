package io.ringshift.sandbox;

import static io.ringshift.sandbox.SandboxException.callUnchecked;

import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/**
 * A real, temporary MySQL server on loopback, with a row binlog and MySQL's default durability. The server and its data
 * are removed on {@link #close}, or when this JVM exits for any reason.
 */
public final class MysqlServer implements AutoCloseable {
    private static final String USER = "admin";
    private static final String PASSWORD = generatePassword();
    private static final AtomicInteger SERVER_IDS =
            new AtomicInteger(ThreadLocalRandom.current().nextInt(1_000_000, 1_000_000_000));
    private static final List<String> DEFAULTS = List.of(
            "--loose-mysqlx=OFF",
            "--skip-name-resolve",
            "--local-infile=ON",
            "--max-connections=500",
            "--loose-innodb-redo-log-capacity=64M",
            "--innodb-buffer-pool-dump-at-shutdown=OFF",
            "--innodb-buffer-pool-load-at-startup=OFF");

    private final MysqlProvider source;
    private final TempProcessDirectory tempDirectory;
    private final MysqlProcess process;
    private final int port;

    private MysqlServer(MysqlProvider source, TempProcessDirectory tempDirectory, List<String> options)
            throws Exception {
        this.source = source;
        this.tempDirectory = tempDirectory;
        this.process = source.create(tempDirectory, options, USER, PASSWORD);
        int candidate = PortAllocator.findFreePort();
        while (!process.start(candidate)) {
            candidate = PortAllocator.findFreePort();
        }
        this.port = candidate;
        PrivateFiles.writePrivate(
                tempDirectory.resolve("client.cnf"),
                "[client]\nhost=%s\nport=%s\nuser=%s\npassword=%s\n"
                        .formatted(PortAllocator.LOOPBACK, port, USER, PASSWORD));
    }

    /** Starts one server. The options, such as {@code --skip-log-bin}, override the defaults. */
    public static MysqlServer start(String... extraMysqldOptions) {
        return start(1, extraMysqldOptions).get(0);
    }

    /** Starts servers in parallel: all of them, or none. */
    public static List<MysqlServer> start(int count, String... extraMysqldOptions) {
        MysqlProvider source = new MysqlFinder(UserEnvironment.current()).find();
        List<CompletableFuture<MysqlServer>> starts = Stream.generate(() -> CompletableFuture.supplyAsync(
                        () -> launch(source, extraMysqldOptions), task -> new Thread(task, "mysqld-start").start()))
                .limit(count)
                .toList();
        try {
            CompletableFuture.allOf(starts.toArray(CompletableFuture<?>[]::new)).join();
        } catch (CompletionException e) {
            starts.stream()
                    .filter(start -> !start.isCompletedExceptionally())
                    .forEach(start -> start.join().close());
            throw e.getCause() instanceof SandboxException cause ? cause : e;
        }
        return starts.stream().map(CompletableFuture::join).toList();
    }

    /** Starts one server of a version such as "5.7", "8.0" or "9.6", which is installed first if need be. */
    public static MysqlServer startVersion(String version, String... extraMysqldOptions) {
        return launch(new MysqlFinder(UserEnvironment.current()).find(version), extraMysqldOptions);
    }

    private static MysqlServer launch(MysqlProvider source, String... extraOptions) {
        List<String> options = new ArrayList<>(DEFAULTS);
        options.add("--server-id=" + SERVER_IDS.incrementAndGet());
        options.addAll(List.of(extraOptions));
        return callUnchecked(
                "start MySQL",
                () -> TempProcessDirectory.create("mysql", directory -> new MysqlServer(source, directory, options)));
    }

    private static String generatePassword() {
        byte[] bytes = new byte[12];
        new SecureRandom().nextBytes(bytes);
        return HexFormat.of().formatHex(bytes);
    }

    public String host() {
        return PortAllocator.LOOPBACK;
    }

    public int port() {
        return port;
    }

    /** An account with all privileges. */
    public String user() {
        return USER;
    }

    /** Random, and the same for every server that this JVM starts. */
    public String password() {
        return PASSWORD;
    }

    /** The address of a database as {@code shard add} takes it. It holds no password. */
    public String url(String database) {
        return "mysql://" + USER + "@" + host() + ":" + port + "/" + database;
    }

    /** A plain Connector/J connection. Pass "" for no default database. */
    public Connection connect(String database) throws SQLException {
        Properties properties = new Properties();
        properties.setProperty("user", USER);
        properties.setProperty("password", PASSWORD);
        properties.setProperty("dbname", database);
        properties.setProperty("allowPublicKeyRetrieval", "true");
        return DriverManager.getConnection("jdbc:mysql://" + host() + ":" + port + "/", properties);
    }

    /** Runs the statements in order on one connection, in auto-commit mode. */
    public void execute(String database, String... sql) {
        callUnchecked("run SQL on " + url(database), () -> {
            try (Connection connection = connect(database);
                    Statement statement = connection.createStatement()) {
                for (String statementSql : sql) {
                    statement.execute(statementSql);
                }
                return sql.length;
            }
        });
    }

    /** Runs a UTF-8 script through the mysql client, so it may use DELIMITER. Stops at the first error. */
    public void source(Path sqlFile) {
        callUnchecked("run " + sqlFile, () -> {
            process.runScript(sqlFile, () -> clientCommand("mysql", "--default-character-set=utf8mb4"));
            return sqlFile;
        });
    }

    /** A client program, such as mysql or mysqldump: the one next to this server's mysqld, or else from the PATH. */
    public Path program(String name) {
        return Stream.concat(
                        source.getClientPaths(name).stream(), UserEnvironment.current().findExecutables(name).stream())
                .filter(Files::isExecutable)
                .findFirst()
                .orElseThrow(() -> new SandboxException(name + " is not installed; install it and put it on the PATH"));
    }

    /** A command line that runs a client program against this server, with no password in it. */
    public List<String> clientCommand(String name, String... arguments) {
        return Stream.concat(
                        Stream.of(program(name).toString(), "--defaults-file=" + clientOptionsFile()),
                        Stream.of(arguments))
                .toList();
    }

    /** An option file of mode 600, whose [client] group has this server's host, port, user and password. */
    public Path clientOptionsFile() {
        return tempDirectory.resolve("client.cnf");
    }

    /** Shuts the server down cleanly and keeps its data. */
    public synchronized void stop() {
        process.stop();
    }

    /** Kills the server to simulate a crash, and keeps its data. */
    public synchronized void kill() {
        process.kill();
    }

    /** Suspends the server with SIGSTOP. Its connections stay open, and nothing replies on them. */
    public synchronized void suspendProcess() {
        process.sendSignal("STOP");
    }

    public synchronized void resumeProcess() {
        process.sendSignal("CONT");
    }

    /** Starts the server again on the same port and data, after stopping it if it still runs. */
    public synchronized void restart() {
        stop();
        if (!callUnchecked("restart MySQL", () -> process.start(port))) {
            throw new SandboxException("cannot restart MySQL: port " + port + " is in use by another process");
        }
    }

    @Override
    public synchronized void close() {
        process.remove();
        tempDirectory.close();
    }

    @Override
    public String toString() {
        return host() + ":" + port;
    }
}

package io.ringshift.sandbox;

import static io.ringshift.sandbox.SandboxException.callUnchecked;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.TimeoutException;

/**
 * A temporary PostgreSQL server on the loopback address, with one superuser. Its commits survive a server crash, but
 * not a machine crash.
 */
public final class PostgresServer implements AutoCloseable {
    private static final String USER = "admin";
    private static final int MAX_PORT_ATTEMPTS = 5;

    private final Path binDirectory = PostgresFinder.find(UserEnvironment.current());
    private final String password = UUID.randomUUID().toString();
    private final TempProcessDirectory tempDirectory;
    private final Path log;
    private int port;

    private PostgresServer(TempProcessDirectory tempDirectory) throws IOException, InterruptedException {
        this.tempDirectory = tempDirectory;
        this.log = tempDirectory.resolve("postgres.log");
        initialize();
        launchOnFreePort();
    }

    /** Returns whether {@link #start} can find or install PostgreSQL on this machine. */
    public static boolean isAvailable() {
        return PostgresFinder.findOrInstall(UserEnvironment.current()).isPresent();
    }

    public static PostgresServer start() {
        return callUnchecked("start PostgreSQL", () -> TempProcessDirectory.create("postgres", PostgresServer::new));
    }

    private void initialize() throws IOException, InterruptedException {
        Path passwordFile = PrivateFiles.writePrivate(tempDirectory.resolve("password"), password);
        for (Path file :
                UserEnvironment.isRoot() ? List.of(tempDirectory.resolve(""), passwordFile) : List.<Path>of()) {
            Files.setAttribute(file, "unix:uid", PostgresFinder.NOBODY_UID);
        }
        List<String> initdb = buildCommand(
                "initdb",
                "--pgdata=data",
                "--username=" + USER,
                "--pwfile=" + passwordFile,
                "--auth=scram-sha-256",
                "--encoding=UTF8",
                "--no-locale",
                "--no-sync");
        if (tempDirectory.launch(initdb, log).waitFor() != 0) {
            throw new SandboxException(
                    "initdb failed: " + MysqldBinary.readLog(log).strip());
        }
    }

    private List<String> buildCommand(String program, String... arguments) {
        return PostgresFinder.buildCommand(binDirectory.resolve(program), arguments);
    }

    private void launchOnFreePort() throws IOException, InterruptedException {
        for (int attempt = 0; attempt < MAX_PORT_ATTEMPTS; attempt++) {
            port = PortAllocator.findFreePort();
            if (launch()) {
                return;
            }
        }
        throw createStartupError();
    }

    private boolean launch() throws IOException, InterruptedException {
        List<String> command = buildCommand(
                "postgres",
                "-Ddata",
                "--port=" + port,
                "--listen_addresses=" + PortAllocator.LOOPBACK,
                "--unix_socket_directories=",
                "--dynamic_shared_memory_type=mmap",
                "--fsync=off");
        try {
            return tempDirectory.launchServer(command, log, "ready to accept connections", MysqlProcess.TIMEOUT);
        } catch (TimeoutException e) {
            throw createStartupError();
        }
    }

    private SandboxException createStartupError() throws IOException {
        return new SandboxException(
                "PostgreSQL did not start: " + MysqldBinary.readLog(log).strip());
    }

    /** Stops the server without a checkpoint, to simulate a crash. */
    public synchronized void kill() {
        if (tempDirectory.findProcess().isPresent()) {
            callUnchecked(
                    "stop PostgreSQL",
                    () -> TempProcessDirectory.awaitExit(new ProcessBuilder(buildCommand(
                                    "pg_ctl", "stop", "--mode=immediate", "--pgdata=" + tempDirectory.resolve("data")))
                            .redirectOutput(Redirect.DISCARD)
                            .redirectError(Redirect.DISCARD)
                            .start()));
            tempDirectory.killProcess();
        }
    }

    /** Restarts the server on the same port, with the same data. */
    public synchronized void restart() {
        kill();
        callUnchecked("start PostgreSQL", () -> {
            if (!launch()) {
                throw createStartupError();
            }
            return true;
        });
    }

    public String password() {
        return password;
    }

    /** Returns the URL of {@code database}, without the password. */
    public String url(String database) {
        return "postgresql://" + USER + "@" + PortAllocator.LOOPBACK + ":" + port + "/" + database;
    }

    /** Connects to {@code database}. The PostgreSQL JDBC driver must be on the caller's class path. */
    public Connection connect(String database) throws SQLException {
        return DriverManager.getConnection(
                "jdbc:postgresql://" + PortAllocator.LOOPBACK + ":" + port + "/" + database, USER, password);
    }

    @Override
    public void close() {
        kill();
        tempDirectory.close();
    }
}

package io.ringshift.sandbox;

import static io.ringshift.sandbox.SandboxException.callUnchecked;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;

/** A mysqld that runs as a child of this JVM. */
final class LocalMysql implements MysqlProcess {
    private static final String CREATE_ACCOUNT = """
            SET sql_log_bin = 0;
            CREATE USER IF NOT EXISTS '{user}'@'%' IDENTIFIED BY '{password}';
            GRANT ALL ON *.* TO '{user}'@'%' WITH GRANT OPTION;
            ALTER USER IF EXISTS 'root'@'localhost' ACCOUNT LOCK;
            """;

    private final MysqldBinary mysqld;
    private final TempProcessDirectory tempDirectory;
    private final List<String> options;
    private final Path initFile;

    LocalMysql(
            MysqldBinary mysqld, TempProcessDirectory tempDirectory, List<String> options, String user, String password)
            throws IOException {
        this.mysqld = mysqld;
        this.tempDirectory = tempDirectory;
        this.options = options;
        this.initFile = PrivateFiles.writePrivate(
                tempDirectory.resolve("init.sql"),
                CREATE_ACCOUNT.replace("{user}", user).replace("{password}", password));
    }

    @Override
    public boolean start(int port) throws IOException, InterruptedException {
        Path log = tempDirectory.resolve("mysqld.log");
        List<String> command = mysqld.buildCommand(tempDirectory);
        if (mysqld.version().startsWith(MysqldBinary.LEGACY_VERSION)) {
            // MySQL 5.7 has no binlog by default, and conda-forge's build does not find its error message files.
            command.add("--log-bin=binlog");
            command.add("--lc-messages-dir=" + mysqld.path().resolveSibling("../share/mysql"));
        }
        command.addAll(options);
        command.addAll(List.of(
                "--bind-address=" + PortAllocator.LOOPBACK,
                "--port=" + port,
                // Relative to the data directory, because a socket's whole path must fit in about 100 bytes.
                "--socket=mysqld.sock",
                "--pid-file=mysqld.pid",
                "--init-file=" + initFile,
                "--log-error=" + log));
        Files.deleteIfExists(tempDirectory.resolve("data/mysqld.sock.lock"));
        try {
            if (!tempDirectory.launchServer(command, log, "ready for connections", TIMEOUT)) {
                if (MysqldBinary.readLog(log).contains("Bind on TCP/IP port")) {
                    return false;
                }
                throw new SandboxException("mysqld did not start: " + MysqldBinary.readErrors(log));
            }
        } catch (TimeoutException e) {
            throw new SandboxException("mysqld did not start within " + TIMEOUT.toSeconds() + " s", e);
        }
        // A restart must leave the accounts as the user has changed them since.
        PrivateFiles.writePrivate(initFile, "");
        return true;
    }

    @Override
    public void stop() {
        tempDirectory.findProcess().ifPresent(running -> {
            running.destroy();
            callUnchecked("stop mysqld", () -> running.waitFor(TIMEOUT.toSeconds(), TimeUnit.SECONDS));
            kill();
        });
    }

    @Override
    public void kill() {
        tempDirectory.killProcess();
    }

    @Override
    public void sendSignal(String signal) {
        String command = "kill -" + signal + " "
                + tempDirectory.findProcess().orElseThrow().pid();
        int exitCode = callUnchecked(
                command, () -> new ProcessBuilder("sh", "-c", command).start().waitFor());
        if (exitCode != 0) {
            throw new SandboxException("'" + command + "' exited with code " + exitCode);
        }
    }

    @Override
    public void remove() {
        kill();
    }

    @Override
    public void runScript(Path script, Supplier<List<String>> localClient) throws IOException, InterruptedException {
        Process client = new ProcessBuilder(localClient.get())
                .redirectInput(script.toFile())
                .redirectOutput(Redirect.DISCARD)
                .start();
        String errors = new String(client.getErrorStream().readAllBytes(), UTF_8);
        if (client.waitFor() != 0) {
            throw new SandboxException(script + ": " + errors.strip());
        }
    }
}

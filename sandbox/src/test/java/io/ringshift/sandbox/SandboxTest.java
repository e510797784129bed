package io.ringshift.sandbox;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SandboxTest {
    private UserEnvironment environment;
    private Path stateFile;

    @BeforeEach
    void setUpTemporaryHome(@TempDir Path directory) throws Exception {
        Map<String, String> variables = new HashMap<>(System.getenv());
        variables.put("RINGSHIFT_HOME", directory.resolve("my home").toString());
        environment = new UserEnvironment(variables);
        stateFile = Files.createDirectories(environment.getStateDirectory().resolve("sandbox"))
                .resolve("state.properties");
    }

    @AfterEach
    void deleteStateFile() throws Exception {
        Files.deleteIfExists(stateFile);
    }

    @Test
    void concurrentUpCreatesOneSandboxAndDownRemovesIt() throws Exception {
        assertThat(Sandbox.findRunning(environment)).isEmpty();
        CompletableFuture<Sandbox> concurrentStart = CompletableFuture.supplyAsync(() -> Sandbox.up(environment, 2));
        Sandbox sandbox = Sandbox.up(environment, 2);

        assertThat(sandbox.getServerUrls())
                .hasSize(2)
                .isEqualTo(concurrentStart.join().getServerUrls());
        assertThat(Files.getPosixFilePermissions(sandbox.getPasswordFile()))
                .isEqualTo(PosixFilePermissions.fromString("rw-------"));
        EmbeddedZooKeeperTest.connect(sandbox.getZooKeeperConnectString(), 5000).close();
        assertThatThrownBy(() -> Sandbox.up(environment, 3)).hasMessageContaining("sandbox down");
        Path data = queryDataDirectory(sandbox);
        List<ProcessHandle> children = getDaemonProcess().descendants().toList();

        Sandbox.findRunning(environment).orElseThrow().down();

        assertThat(Sandbox.findRunning(environment)).isEmpty();
        assertThat(children).isNotEmpty().noneMatch(SandboxTest::isRunning);
        assertThat(data.getParent()).doesNotExist();
        assertThat(sandbox.getPasswordFile()).doesNotExist();
    }

    @Test
    @Tag("long")
    void aKilledJvmLeavesNoServerAndNoData() throws Exception {
        Sandbox killed = Sandbox.up(environment, 1);
        Path data = queryDataDirectory(killed);
        List<ProcessHandle> children = getDaemonProcess().descendants().toList();
        assertThat(children).anyMatch(child -> child.info().command().orElse("").endsWith("mysqld"));

        getDaemonProcess().destroyForcibly();

        await().until(() -> children.stream().noneMatch(SandboxTest::isRunning));
        assertThat(data.getParent()).doesNotExist();
        assertThat(Sandbox.findRunning(environment)).isEmpty();

        Sandbox next = Sandbox.up(environment, 1);
        killed.down();
        assertThat(queryDataDirectory(next)).exists();
        next.down();
    }

    @Test
    void exitsWhenStateFileIsDeleted() throws Exception {
        Path data = queryDataDirectory(Sandbox.up(environment, 1));
        ProcessHandle host = getDaemonProcess();

        PrivateFiles.deleteTree(environment.getStateDirectory());

        await().until(() -> !isRunning(host));
        assertThat(data.getParent()).doesNotExist();
    }

    @Test
    void ignoresUnrelatedProcessWithDaemonPid() throws Exception {
        Process unrelatedProcess = new ProcessBuilder("sleep", "60").start();
        try {
            new SandboxState(unrelatedProcess.pid(), UUID.randomUUID(), "stale", List.of("stale")).write(stateFile);

            assertThat(Sandbox.findRunning(environment)).isEmpty();
            Sandbox.up(environment, 1).down();
            assertThat(unrelatedProcess.isAlive()).isTrue();
        } finally {
            unrelatedProcess.destroy();
        }
    }

    @Test
    void ignoresCorruptStateAndRejectsUnknownFormat() throws Exception {
        for (String corrupt : List.of("", "format=1\npid=", "\0\0\0")) {
            Files.writeString(stateFile, corrupt);
            assertThat(Sandbox.findRunning(environment)).isEmpty();
        }
        Files.writeString(stateFile, "format=2\n");
        assertThatThrownBy(() -> Sandbox.up(environment, 1)).hasMessageContaining("another version");
    }

    @Test
    void rejectsOutOfRangeServerCount() {
        assertThatThrownBy(() -> Sandbox.up(environment, 0)).hasMessageContaining("1 to 16");
        assertThatThrownBy(() -> Sandbox.up(environment, 17)).hasMessageContaining("1 to 16");
    }

    private ProcessHandle getDaemonProcess() throws Exception {
        return SandboxState.read(stateFile).orElseThrow().findDaemonProcess().orElseThrow();
    }

    /** Unlike isAlive, false for a zombie. */
    private static boolean isRunning(ProcessHandle process) {
        return process.info().command().isPresent();
    }

    private static Path queryDataDirectory(Sandbox sandbox) throws Exception {
        URI url = URI.create(sandbox.getServerUrls().get(0));
        try (Connection connection = DriverManager.getConnection(
                        "jdbc:mysql://" + url.getHost() + ":" + url.getPort(),
                        url.getUserInfo(),
                        Files.readString(sandbox.getPasswordFile()));
                ResultSet row = connection.createStatement().executeQuery("SELECT @@datadir")) {
            assertThat(row.next()).isTrue();
            return Path.of(row.getString(1));
        }
    }
}

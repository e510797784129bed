package io.ringshift.sandbox;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.testcontainers.DockerClientFactory;
import org.testcontainers.containers.Container.ExecResult;
import org.testcontainers.containers.GenericContainer;
import org.testcontainers.containers.wait.strategy.Wait;
import org.testcontainers.images.builder.Transferable;
import org.testcontainers.utility.DockerImageName;
import org.testcontainers.utility.MountableFile;

/** A server in a container of the official image. Testcontainers removes it when this JVM ends in any way. */
final class DockerMysql implements MysqlProcess {
    // The image first runs a server on port 0 to set up the accounts.
    private static final String READY = ".*ready for connections.*port: 3306 .*";

    private final GenericContainer<?> container;

    record Image(String version) implements MysqlProvider {
        @Override
        public MysqlProcess create(
                TempProcessDirectory tempDirectory, List<String> options, String user, String password) {
            return new DockerMysql(version, options, user, password);
        }

        @Override
        public List<Path> getClientPaths(String name) {
            return List.of();
        }
    }

    private DockerMysql(String version, List<String> options, String user, String password) {
        container = new GenericContainer<>(DockerImageName.parse("mysql:" + version));
        container.setCommand(options.toArray(String[]::new));
        container.addEnv("MYSQL_RANDOM_ROOT_PASSWORD", "yes");
        container.addEnv("MYSQL_ROOT_HOST", "localhost");
        container.addEnv("MYSQL_USER", user);
        container.addEnv("MYSQL_PASSWORD", password);
        container.withCopyToContainer(
                Transferable.of("SET sql_log_bin = 0; GRANT ALL ON *.* TO '" + user + "'@'%' WITH GRANT OPTION;"),
                "/docker-entrypoint-initdb.d/grant.sql");
        container.setWaitStrategy(Wait.forLogMessage(READY, 1).withStartupTimeout(TIMEOUT));
    }

    /**
     * Returns whether a local Docker engine is available. A remote engine is unusable, because ports are bound to its
     * loopback interface.
     */
    static boolean isDockerAvailable(UserEnvironment environment) {
        Stream<Path> defaultSockets = Stream.concat(
                Stream.of(
                        Path.of("/var/run/docker.sock"),
                        environment.getHomeDirectory().resolve(".docker/run/docker.sock")),
                environment.get("XDG_RUNTIME_DIR").map(directory -> Path.of(directory, "docker.sock")).stream());
        boolean local = environment
                .get("DOCKER_HOST")
                .map(host -> host.startsWith("unix://"))
                .orElseGet(() -> defaultSockets.anyMatch(Files::exists));
        return local && DockerClientFactory.instance().isDockerAvailable();
    }

    @Override
    public boolean start(int port) throws InterruptedException {
        if (container.getContainerId() == null) {
            // A fixed port, because Docker would pick another at each restart.
            container.setPortBindings(List.of(PortAllocator.LOOPBACK + ":" + port + ":3306"));
            try {
                container.start();
            } catch (RuntimeException e) {
                throw new SandboxException(
                        "Docker did not start MySQL (" + e.getMessage() + "); set RINGSHIFT_MYSQLD to use a mysqld", e);
            }
            return true;
        }
        long previousStartCount = countStarts();
        container
                .getDockerClient()
                .startContainerCmd(container.getContainerId())
                .exec();
        for (Duration remaining = TIMEOUT;
                countStarts() == previousStartCount;
                remaining = remaining.minusMillis(200)) {
            if (remaining.isNegative() || !container.isRunning()) {
                throw new SandboxException(
                        "MySQL did not restart; see `docker logs " + container.getContainerId() + "`");
            }
            Thread.sleep(200);
        }
        return true;
    }

    private long countStarts() {
        return container.getLogs().lines().filter(line -> line.matches(READY)).count();
    }

    @Override
    public void stop() {
        stopWithin(TIMEOUT);
    }

    @Override
    public void kill() {
        stopWithin(Duration.ZERO);
    }

    @Override
    public void sendSignal(String signal) {
        container
                .getDockerClient()
                .killContainerCmd(container.getContainerId())
                .withSignal(signal)
                .exec();
    }

    private void stopWithin(Duration gracePeriod) {
        if (container.isRunning()) {
            container
                    .getDockerClient()
                    .stopContainerCmd(container.getContainerId())
                    .withTimeout((int) gracePeriod.toSeconds())
                    .exec();
        }
    }

    @Override
    public void remove() {
        container.stop();
    }

    @Override
    public synchronized void runScript(Path script, Supplier<List<String>> localClient) throws Exception {
        container.copyFileToContainer(MountableFile.forHostPath(script), "/tmp/script.sql");
        ExecResult result = container.execInContainer(
                "sh",
                "-c",
                "MYSQL_PWD=$MYSQL_PASSWORD mysql -u \"$MYSQL_USER\" --default-character-set=utf8mb4 </tmp/script.sql");
        if (result.getExitCode() != 0) {
            throw new SandboxException(script + ": " + result.getStderr().strip());
        }
    }
}

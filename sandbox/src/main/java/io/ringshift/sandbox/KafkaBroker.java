package io.ringshift.sandbox;

import static io.ringshift.sandbox.SandboxException.callUnchecked;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/**
 * A temporary Kafka broker in a separate JVM. The caller's class path must have {@code org.apache.kafka:kafka_2.13}.
 */
public final class KafkaBroker implements AutoCloseable {
    private static final String SETTINGS = """
            process.roles=broker,controller
            node.id=1
            listeners=PLAINTEXT://%1$s,CONTROLLER://%2$s
            advertised.listeners=PLAINTEXT://%1$s
            controller.listener.names=CONTROLLER
            controller.quorum.voters=1@%2$s
            log.dirs=data
            log.cleaner.dedupe.buffer.size=2097152
            broker.session.timeout.ms=3000
            broker.heartbeat.interval.ms=500
            offsets.topic.replication.factor=1
            transaction.state.log.replication.factor=1
            transaction.state.log.min.isr=1
            transaction.state.log.num.partitions=1
            """;
    private static final Duration STARTUP_TIMEOUT = Duration.ofMinutes(2);

    private final TempProcessDirectory tempDirectory;
    private final String address = PortAllocator.LOOPBACK + ":" + PortAllocator.findFreePort();

    private KafkaBroker(TempProcessDirectory tempDirectory) throws IOException {
        this.tempDirectory = tempDirectory;
        Files.writeString(
                tempDirectory.resolve("server.properties"),
                SETTINGS.formatted(address, PortAllocator.LOOPBACK + ":" + PortAllocator.findFreePort()));
        List<String> format = buildCommand(
                "kafka.tools.StorageTool", "format", "-t", "cmluZ3NoaWZ0LWthZmthLQ", "-c", "server.properties");
        Path log = tempDirectory.resolve("log");
        if (TempProcessDirectory.awaitExit(tempDirectory.launch(format, log)) != 0) {
            throw new IOException(Files.readString(log));
        }
        restart();
    }

    public static KafkaBroker start() {
        return callUnchecked("start Kafka", () -> TempProcessDirectory.create("kafka", KafkaBroker::new));
    }

    /** {@code HOST:PORT}, for {@code bootstrap.servers}. */
    public String address() {
        return address;
    }

    /** Kills the broker process and keeps its data. */
    public void kill() {
        tempDirectory.killProcess();
    }

    /** Restarts the broker, and blocks until it has started. */
    public void restart() {
        kill();
        Path log = tempDirectory.resolve("log");
        List<String> command = buildCommand("kafka.Kafka", "server.properties");
        callUnchecked("start Kafka", () -> {
            if (!tempDirectory.launchServer(command, log, "Kafka Server started", STARTUP_TIMEOUT)) {
                throw new IOException(Files.readString(log));
            }
            return true;
        });
    }

    private static List<String> buildCommand(String... program) {
        List<String> command = new ArrayList<>(List.of(
                UserEnvironment.getJavaExecutable(),
                "-Xmx512m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
                "-cp",
                System.getProperty("java.class.path")));
        command.addAll(List.of(program));
        return command;
    }

    @Override
    public void close() {
        kill();
        tempDirectory.close();
    }
}

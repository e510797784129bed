package io.ringshift.bench;

import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.SlotSet;
import io.ringshift.sandbox.MysqlServer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.stream.Collectors;

/** Configures and starts ShardingSphere-Proxy on the tables of a ringshift cluster. */
final class ShardingSphereProxy {
    private static final String GLOBAL_CONFIG = """
            authority:
              users:
                - user: %s@%%
                  password: '%s'
              privilege:
                type: ALL_PERMITTED
            transaction:
              defaultType: XA
              providerType: Atomikos
            props:
              proxy-frontend-ssl-enabled: %s
            """;

    /** The pool has the size of ringshift's. */
    private static final String DATA_SOURCE = """
              %s:
                url: %s
                username: %s
                password: '%s'
                maxPoolSize: 32
                minPoolSize: 1
            """;

    private static final String DATABASE_CONFIG = """
            databaseName: %1$s
            dataSources:
            %2$s
            rules:
            - !SHARDING
              tables:
                %3$s:
                  actualDataNodes: <LITERAL>s0.%3$s, s1.%3$s, s2.%3$s
                  databaseStrategy:
                    standard:
                      shardingColumn: %4$s
                      shardingAlgorithmName: by_slot
              shardingAlgorithms:
                by_slot:
                  type: CLASS_BASED
                  props:
                    strategy: STANDARD
                    algorithmClassName: io.ringshift.bench.shardingsphere.proxy.SlotShardingAlgorithm
                    shard-index-by-slot: '%5$s'
            """;

    /** Without a configuration, Logback logs at the level DEBUG. */
    private static final String LOGBACK_CONFIG = """
            <configuration>
              <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
                <encoder><pattern>%level %logger %message%n</pattern></encoder>
              </appender>
              <root level="WARN"><appender-ref ref="console"/></root>
            </configuration>
            """;

    private ShardingSphereProxy() {}

    /** @param slotsByServer the slots that each server of {@code environment} owns */
    static ProxyProcess start(
            BenchEnvironment environment, String classPath, List<SlotSet> slotsByServer, Path tempDirectory)
            throws IOException {
        Path directory = Files.createTempDirectory(tempDirectory, "shardingsphere-");
        MysqlServer account = environment.getSource().mysql();
        SyntheticTable table = environment.getTables().get(0);
        String dataSources = environment.getServers().stream()
                .map(server -> DATA_SOURCE.formatted(
                        server.name(), JdbcClientConfig.buildJdbcUrl(server, true), account.user(), account.password()))
                .collect(Collectors.joining());
        Files.writeString(
                directory.resolve("global.yaml"),
                GLOBAL_CONFIG.formatted(account.user(), account.password(), environment.usesTls()));
        Files.writeString(
                directory.resolve("database-bench.yaml"),
                DATABASE_CONFIG.formatted(
                        BenchServer.DATABASE, dataSources, table.name(), table.key(), formatOwners(slotsByServer)));
        Path logbackConfig = Files.writeString(directory.resolve("logback.xml"), LOGBACK_CONFIG);
        int port = ProxyProcess.findFreePort();
        ProcessBuilder builder = new ProcessBuilder(
                Subprocesses.JAVA,
                "-Xmx2g",
                "-Xms2g",
                "-Xmn1g",
                "-XX:+UseParallelGC",
                "-Dlogback.configurationFile=" + logbackConfig,
                "-cp",
                classPath,
                "org.apache.shardingsphere.proxy.Bootstrap",
                String.valueOf(port),
                directory.toString(),
                ProxyProcess.HOST);
        // Atomikos writes its recovery log to the working directory.
        return new ProxyProcess(builder.directory(directory.toFile()), port, directory.resolve("shardingsphere.log"));
    }

    /** Returns one digit for each slot: the index of the server that owns it. */
    private static String formatOwners(List<SlotSet> slotsByServer) {
        StringBuilder owners = new StringBuilder();
        for (int slot = 0; slot < SlotHash.COUNT; slot++) {
            for (int index = 0; index < slotsByServer.size(); index++) {
                if (slotsByServer.get(index).contains(slot)) {
                    owners.append(index);
                }
            }
        }
        return owners.toString();
    }

    /** Switches a running proxy between XA and LOCAL transactions, so that both modes share one warm JVM. */
    static void setAtomicCommits(ProxyProcess proxy, MysqlServer account, boolean atomic) {
        try (Connection connection = DriverManager.getConnection(
                        "jdbc:mysql://" + ProxyProcess.HOST + ":" + proxy.getPort() + "/" + BenchServer.DATABASE,
                        account.user(),
                        account.password());
                Statement statement = connection.createStatement()) {
            statement.execute(
                    atomic
                            ? "ALTER TRANSACTION RULE (DEFAULT='XA', TYPE(NAME='Atomikos'))"
                            : "ALTER TRANSACTION RULE (DEFAULT='LOCAL')");
        } catch (SQLException e) {
            throw new MysqlException("ShardingSphere-Proxy", e);
        }
    }
}

package io.ringshift.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Configuration of one benchmarked JDBC client. {@code arguments} tell {@link BenchClientMain} how to connect. */
record JdbcClientConfig(String title, String classPath, List<String> arguments) {
    /** The Connector/J options that HikariCP's manual recommends, used for every client. */
    private static final String OPTIONS = "cachePrepStmts=true&prepStmtCacheSize=256&prepStmtCacheSqlLimit=4096"
            + "&useLocalSessionState=true&rewriteBatchedStatements=true";

    private static final String DATA_SOURCE = """
              %s:
                dataSourceClassName: com.zaxxer.hikari.HikariDataSource
                jdbcUrl: %s
                username: %s
                password: 'PASSWORD'
                maximumPoolSize: %d
                minimumIdle: 1
            """;

    private static final String TABLE_RULE = """
                %1$s:
                  actualDataNodes: <LITERAL>s0.%1$s, s1.%1$s, s2.%1$s
            """;

    private static final String XA_RULE = """
            transaction:
              defaultType: XA
              providerType: Atomikos
            """;

    /** A class-based algorithm and literal node lists keep ShardingSphere from using Groovy. */
    private static final String RULES = """
            rules:
            - !SHARDING
              tables:
            %s
              defaultDatabaseStrategy:
                standard:
                  shardingColumn: user_id
                  shardingAlgorithmName: by_user
              shardingAlgorithms:
                by_user:
                  type: CLASS_BASED
                  props:
                    strategy: STANDARD
                    algorithmClassName: io.ringshift.bench.shardingsphere.ByUser
            props:
              sql-show: false
              check-table-metadata-enabled: false
            """;

    /** One pool per shard; the application does its own routing. */
    static JdbcClientConfig forHikari(BenchEnvironment environment, boolean serverPrepare) {
        return new JdbcClientConfig(
                "HikariCP",
                ClassPaths.getHikariClassPath(),
                Stream.concat(
                                Stream.of(BenchClientMain.POOLS),
                                environment.getServers().stream().map(server -> buildJdbcUrl(server, serverPrepare)))
                        .toList());
    }

    static JdbcClientConfig forRingshift(BenchEnvironment environment, boolean pooled, boolean tuned)
            throws IOException {
        return new JdbcClientConfig(
                "ringshift",
                ClassPaths.getRingshiftClassPath(),
                List.of(
                        pooled ? BenchClientMain.POOLS : BenchClientMain.DRIVER,
                        environment.getDriverUrl() + (tuned ? "?" + OPTIONS : "")));
    }

    /** Shards the tables of {@code environment}. With {@code xa}, its transactions are atomic. */
    static JdbcClientConfig forShardingSphere(
            BenchEnvironment environment, boolean serverPrepare, boolean xa, Path tempDirectory) throws IOException {
        String tables = environment.getTables().stream()
                .map(table -> TABLE_RULE.formatted(table.name()))
                .collect(Collectors.joining());
        String sources = environment.getServers().stream()
                .map(server -> DATA_SOURCE.formatted(
                        server.name(),
                        buildJdbcUrl(server, serverPrepare),
                        server.mysql().user(),
                        BenchClientMain.POOL_SIZE))
                .collect(Collectors.joining("", "dataSources:\n", ""));
        Path file = Files.writeString(
                tempDirectory.resolve("shardingsphere.yaml"), sources + RULES.formatted(tables) + (xa ? XA_RULE : ""));
        return new JdbcClientConfig(
                "ShardingSphere",
                ClassPaths.buildPeerClassPath("shardingsphere", tempDirectory, xa ? "-Pxa" : "-P-xa"),
                List.of(BenchClientMain.YAML, file.toString()));
    }

    /** Sets Connector/J's default {@code sslMode}, because ShardingSphere would otherwise disable TLS. */
    static String buildJdbcUrl(BenchServer server, boolean serverPrepare) {
        return "jdbc:mysql://" + server.mysql().host() + ":" + server.mysql().port() + "/" + BenchServer.DATABASE + "?"
                + OPTIONS + "&sslMode=PREFERRED&allowPublicKeyRetrieval=true&useServerPrepStmts=" + serverPrepare;
    }
}

package io.ringshift.proxy;

import static io.ringshift.router.DifferentialFixture.readRows;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.router.DifferentialFixture;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * A proxy, and an application's account, with which client programs run on the cluster and on the reference database.
 * The account has all privileges on those databases, and otherwise only the grants for transactions across shards.
 */
final class ClientFixture implements AutoCloseable {
    static final String PASSWORD = "secret";
    private static final String GENERATED_ID_PREFIX = "generated ";

    final ProxyFixture proxy = new ProxyFixture();
    final DifferentialFixture cluster = proxy.cluster;
    String user;

    ClientFixture() {
        switchToNewAccount();
    }

    /** The first login of an account needs the full exchange of caching_sha2_password, with TLS or RSA. */
    void switchToNewAccount() {
        user = cluster.createApplicationUser();
        for (int server = 0; server < 2; server++) {
            SharedServers.mysql(server)
                    .execute(
                            "",
                            "GRANT ALL ON " + cluster.database + ".* TO " + user,
                            "GRANT ALL ON " + cluster.referenceDatabase + ".* TO " + user,
                            "GRANT PROCESS, XA_RECOVER_ADMIN ON *.* TO " + user,
                            "GRANT SELECT ON performance_schema.* TO " + user);
        }
    }

    Connection connect(String options) throws SQLException {
        return DriverManager.getConnection(proxy.getUrl(options), user, PASSWORD);
    }

    /** Logs in once with TLS. By default, Node's mysql2 refuses the RSA exchange of any server. */
    void cachePassword() throws SQLException {
        DriverManager.getConnection("jdbc:mysql://" + SharedServers.mysql(0), user, PASSWORD)
                .close();
        connect("").close();
    }

    /** Starts {@code program} with the proxy's address in its environment. */
    ClientProcess start(ClientProgram program, byte[] input) throws IOException {
        return start(program, proxy.getPort(), cluster.database, input);
    }

    /** Starts {@code program} with the reference database's address in its environment. */
    ClientProcess startOnReference(ClientProgram program, byte[] input) throws IOException {
        return start(program, SharedServers.mysql(0).port(), cluster.referenceDatabase, input);
    }

    private ClientProcess start(ClientProgram program, int port, String database, byte[] input) throws IOException {
        return new ClientProcess(
                program,
                Map.of(
                        "DB_PORT", String.valueOf(port),
                        "DB_USER", user,
                        "DB_PASSWORD", PASSWORD,
                        "DB_NAME", database),
                input);
    }

    /**
     * Runs {@code program} on the reference database and through the proxy, and returns the lines of the latter's output.
     * Both must succeed with the same output, except for the lines that report generated IDs.
     */
    List<String> runOnBoth(ClientProgram program) throws IOException {
        try (ClientProcess reference = startOnReference(program, new byte[0]);
                ClientProcess proxied = start(program, new byte[0])) {
            List<String> expected =
                    new String(reference.awaitSuccess(), UTF_8).lines().toList();
            List<String> actual =
                    new String(proxied.awaitSuccess(), UTF_8).lines().toList();
            assertThat(omitGeneratedIds(actual))
                    .containsExactlyElementsOf(omitGeneratedIds(expected).toList());
            return actual;
        }
    }

    private static Stream<String> omitGeneratedIds(List<String> output) {
        return output.stream().filter(line -> !line.startsWith(GENERATED_ID_PREFIX));
    }

    /**
     * Checks the table {@code notes} after the workload that all clients run. That inserts a note for each of 13 users, and
     * prints {@code generated ID|USER} for each. It commits an update of 12 of them, and rolls back their deletion.
     */
    void assertNotesStored(List<String> output) throws SQLException {
        assertThat(output).contains("deleted 12", "total 13 1300.50");
        assertThat(output.stream()
                        .filter(line -> line.startsWith(GENERATED_ID_PREFIX))
                        .map(line -> line.substring(GENERATED_ID_PREFIX.length())))
                .hasSize(13)
                .containsExactlyInAnyOrderElementsOf(queryShards("SELECT id, user_id FROM notes%s"));
        assertShardsMatchReference("SELECT user_id, HEX(title), payload, amount FROM notes%s");
    }

    /**
     * Asserts that the shards together have the reference database's rows, each on its owner, and that each shard has some.
     * The first column of {@code sql} is the shard key, and {@code %s} is a table's suffix.
     */
    void assertShardsMatchReference(String sql) throws SQLException {
        List<String> actual = cluster.queryShards(sql);
        try (Connection reference = cluster.connectReference()) {
            assertThat(actual)
                    .containsExactlyInAnyOrderElementsOf(readRows(reference, sql.replace("%s", "")).stream()
                            .map(row -> "s" + cluster.getShardIndex(Long.parseLong(row.split("\\|", 2)[0])) + "|" + row)
                            .toList());
        }
        assertThat(actual).map(row -> row.substring(0, 2)).contains("s0", "s1", "s2");
    }

    /** Returns the rows of all shards, without the shards' names. */
    List<String> queryShards(String sql) throws SQLException {
        return cluster.queryShards(sql).stream()
                .map(row -> row.substring(row.indexOf('|') + 1))
                .toList();
    }

    /** Runs {@code sql} directly on each shard and on the reference database. {@code %s} is a table's suffix. */
    void executeDirectly(String sql) {
        SharedServers.mysql(0).execute(cluster.referenceDatabase, sql.replace("%s", ""));
        SharedServers.mysql(0).execute(cluster.database, sql.replace("%s", ""));
        SharedServers.mysql(1).execute(cluster.database, sql.replace("%s", ""), sql.replace("%s", "_b"));
    }

    @Override
    public void close() {
        proxy.close();
    }
}

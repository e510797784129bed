package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.executeSql;
import static io.ringshift.router.DifferentialFixture.readRows;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/** A split cluster with a table {@code balances}, which has a row of 100 for each user. */
final class AccountsFixture implements AutoCloseable {
    static final long TOTAL = 100L * DifferentialFixture.USER_COUNT;

    final DifferentialFixture cluster = new DifferentialFixture(DifferentialFixture.State.SPLIT);

    AccountsFixture() {
        cluster.addShardedTable("balances", "user_id BIGINT PRIMARY KEY, amount BIGINT NOT NULL CHECK (amount >= 0)");
    }

    void resetBalances() throws SQLException {
        try (Connection connection = cluster.connectDriver()) {
            executeSql(
                    connection,
                    "DELETE FROM balances",
                    LongStream.rangeClosed(1, DifferentialFixture.USER_COUNT)
                            .mapToObj(user -> "(" + user + ", 100)")
                            .collect(Collectors.joining(", ", "INSERT INTO balances VALUES ", "")));
        }
    }

    long getUser(int shard) {
        return cluster.findUserOnShard(shard);
    }

    String buildUpdateSql(int shard, int delta) {
        return "UPDATE balances SET amount = amount + " + delta + " WHERE user_id = " + getUser(shard);
    }

    Connection begin() throws SQLException {
        Connection connection = cluster.connectDriver();
        connection.setAutoCommit(false);
        return connection;
    }

    /** Reads the balance of each shard's user directly from its server. */
    List<Long> readBalances() throws SQLException {
        List<Long> balances = new ArrayList<>();
        for (int shard = 0; shard < 3; shard++) {
            try (Connection connection = cluster.connectShard(shard)) {
                balances.add(Long.valueOf(readRows(
                                connection,
                                "SELECT amount FROM balances" + (shard == 2 ? "_b" : "") + " WHERE user_id = "
                                        + getUser(shard))
                        .get(0)));
            }
        }
        return balances;
    }

    /** Returns the output of {@code XA RECOVER} for this cluster, on both servers. */
    List<String> listPreparedBranches() throws SQLException {
        String clusterHash =
                HexFormat.of().toHexDigits(cluster.store.read().getClusterId().hashCode());
        List<String> branches = new ArrayList<>();
        for (int shard = 0; shard < 2; shard++) {
            try (Connection connection = cluster.connectShard(shard)) {
                branches.addAll(readRows(connection, "XA RECOVER"));
            }
        }
        branches.removeIf(branch -> !branch.contains(clusterHash));
        return branches;
    }

    @Override
    public void close() {
        cluster.close();
    }
}

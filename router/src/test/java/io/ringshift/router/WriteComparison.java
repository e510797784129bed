package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import com.google.common.collect.Multisets;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/**
 * Sends writes to a cluster and to one server, and compares their update counts, errors and warnings. It then compares the
 * reference's rows with those that each shard's server has in its own slots.
 */
public final class WriteComparison implements AutoCloseable {
    /** The driver may have replaced the deprecated syntax, or have had no row to send it with. */
    private static final int DEPRECATED_SYNTAX = 1287;

    final Connection cluster;
    final Connection single;
    final List<String> rejections = new ArrayList<>();
    int changeCount;
    int errorCount;

    private final Topology topology;
    private final Map<Shard, Connection> servers = new LinkedHashMap<>();
    /** The select list of each compared table. */
    private final Map<String, String> tables = new LinkedHashMap<>();

    public WriteComparison(DifferentialFixture fixture, String options) throws SQLException {
        this.topology = fixture.store.read();
        this.cluster = fixture.connectDriver(options);
        this.single = fixture.connectReference(options);
        for (Shard shard : topology.getShards()) {
            Connection server = fixture.connectShard(shard.name().charAt(1) - '0');
            // Open transactions are compared too.
            server.setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
            servers.put(shard, server);
        }
    }

    /** Compares {@code columns} of {@code table} after each write that names the table. */
    WriteComparison withTable(String table, String columns) {
        tables.put(table, columns);
        return this;
    }

    void runOnBoth(String... sql) throws SQLException {
        DifferentialFixture.executeSql(cluster, sql);
        DifferentialFixture.executeSql(single, sql);
    }

    /** Asserts that each write changes rows, as it does on one server. */
    void assertSameChanges(String... writes) throws SQLException {
        for (String write : writes) {
            assertThat(compare(new RandomSql.Case(write, null))).as(write).matches("updated [1-9].*");
        }
    }

    void assertSameError(int errorNumber, String write) throws SQLException {
        assertThat(compare(new RandomSql.Case(write, null))).as(write).isEqualTo("error " + errorNumber);
    }

    /** Asserts that the cluster rejects {@code write} with {@code reason} in its message, and changes no row. */
    void assertRejected(String reason, String write) throws SQLException {
        assertThat(compare(new RandomSql.Case(write, null)))
                .as(write)
                .startsWith("rejected")
                .contains(reason);
    }

    /** Asserts that {@code write} has one server's effect or is rejected without any, and returns its outcome. */
    String compare(RandomSql.Case write) throws SQLException {
        return compare(write, true);
    }

    /** {@code comparesRows} is false for a write whose text does not determine the rows that it changes. */
    String compare(RandomSql.Case write, boolean comparesRows) throws SQLException {
        String actual = execute(cluster, write);
        if (actual.startsWith("rejected")) {
            rejections.add(write.sql() + ": " + actual);
        } else {
            String expected = execute(single, write);
            assertThat(
                            actual.startsWith("error")
                                            && expected.startsWith(actual.substring(0, actual.indexOf(':') + 1))
                                    ? expected
                                    : actual)
                    .as("%s", write)
                    .isEqualTo(expected);
        }
        changeCount += actual.matches("updated [1-9].*") ? 1 : 0;
        errorCount += actual.startsWith("error") ? 1 : 0;
        for (Map.Entry<String, String> table : tables.entrySet()) {
            if (comparesRows && SqlQuoting.containsIdentifier(write.sql(), table.getKey())) {
                assertSameRows(table.getKey(), table.getValue(), write.toString());
            }
        }
        return actual.startsWith("error") ? actual.substring(0, actual.indexOf(':')) : actual;
    }

    /** Asserts that the shards have the reference's rows of {@code table}, each on its owner, after {@code description}. */
    public void assertSameRows(String table, String columns, String description) throws SQLException {
        Multiset<String> expected =
                HashMultiset.create(DifferentialFixture.readRows(single, "SELECT " + columns + " FROM " + table));
        Multiset<String> stored = readShards(table, columns);
        assertThat(Multisets.difference(stored, expected))
                .as(
                        "unexpected rows of %s after %s; missing: %s",
                        table, description, Multisets.difference(expected, stored))
                .isEmpty();
        assertThat(Multisets.difference(expected, stored))
                .as("missing rows of %s after %s", table, description)
                .isEmpty();
    }

    private Multiset<String> readShards(String table, String columns) throws SQLException {
        TableRule rule = topology.getAllTables().stream()
                .filter(found -> found.name().equals(table) && found.isSharded())
                .findFirst()
                .orElse(null);
        Multiset<String> rows = HashMultiset.create();
        int shardIndex = 0;
        for (Map.Entry<Shard, Connection> server : servers.entrySet()) {
            Shard shard = server.getKey();
            String query =
                    "SELECT " + (columns.equals("*") ? "t.*" : columns) + " FROM " + table + shard.suffix() + " t";
            if (rule == null) {
                rows.addAll(
                        shard.equals(topology.getHomeShard())
                                ? DifferentialFixture.readRows(server.getValue(), query)
                                : List.of());
                continue;
            }
            String key = rule.requireShardKey().column();
            String isOwned = rule.layout() != null
                    ? key + " % 3 = " + shardIndex++
                    : shard.slots()
                            .buildContainsSql(rule.requireShardKey().type().buildSlotSql(key));
            // Only a rebalance leaves other rows on a shard.
            query = query.replaceFirst("SELECT ", "SELECT IF(" + isOwned + ", '', 'misplaced'), ")
                    + (topology.getJob() == null ? "" : " WHERE " + isOwned);
            DifferentialFixture.readRows(server.getValue(), query)
                    .forEach(row -> rows.add(row.replaceFirst("^\\|", "")));
        }
        return rows;
    }

    /** Returns the update count with the distinct warning codes, or the error. */
    private static String execute(Connection connection, RandomSql.Case write) {
        try (Statement statement =
                write.values() == null ? connection.createStatement() : connection.prepareStatement(write.sql())) {
            for (int i = 0; write.values() != null && i < write.values().size(); i++) {
                ((PreparedStatement) statement).setObject(i + 1, write.values().get(i));
            }
            int count = write.values() == null
                    ? statement.executeUpdate(write.sql())
                    : ((PreparedStatement) statement).executeUpdate();
            Set<Integer> warnings = new TreeSet<>();
            for (SQLWarning warning = statement.getWarnings(); warning != null; warning = warning.getNextWarning()) {
                warnings.add(warning.getErrorCode());
            }
            warnings.remove(DEPRECATED_SYNTAX);
            return "updated " + count + ", warnings " + warnings;
        } catch (SQLFeatureNotSupportedException rejection) {
            return "rejected: " + rejection.getMessage();
        } catch (SQLException e) {
            return "error " + e.getErrorCode() + ": " + e.getMessage();
        }
    }

    @Override
    public void close() throws SQLException {
        cluster.close();
        single.close();
        for (Connection server : servers.values()) {
            server.close();
        }
    }
}

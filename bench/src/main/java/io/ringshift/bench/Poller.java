package io.ringshift.bench;

import com.google.common.collect.Lists;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.ParallelTasks;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/**
 * Baseline for the relay, as an application would write it on plain Connector/J: one thread per shard reads a page of
 * messages, and commits each message's effect and deduplication record in a separate transaction. Its tables have only
 * a primary key.
 */
final class Poller implements AutoCloseable {
    static final String MESSAGES = "polled_messages";

    private static final int PAGE_SIZE = 1000;

    private final AccountsFixture accounts;
    private final List<ShardPoller> shardPollers = new ArrayList<>();

    /** One thread's connections: to its own shard in auto-commit mode, and to every shard for transactions. */
    private record ShardPoller(int shard, AdminConnection source, List<AdminConnection> targets) {}

    private record Row(long id, Credit credit) {}

    Poller(BenchEnvironment environment, AccountsFixture accounts) throws SQLException {
        this.accounts = accounts;
        for (BenchServer server : environment.getServers()) {
            server.connection()
                    .update("CREATE TABLE " + MESSAGES + " (id BIGINT AUTO_INCREMENT PRIMARY KEY, body BLOB NOT NULL)");
            server.connection().update("CREATE TABLE polled_receipts (shard INT, id BIGINT, PRIMARY KEY (shard, id))");
            List<AdminConnection> targets = new ArrayList<>();
            for (BenchServer target : environment.getServers()) {
                targets.add(connect(target, false));
            }
            shardPollers.add(new ShardPoller(shardPollers.size(), connect(server, true), targets));
        }
    }

    private static AdminConnection connect(BenchServer server, boolean autoCommit) throws SQLException {
        Connection connection = DriverManager.getConnection(
                JdbcClientConfig.buildJdbcUrl(server, false),
                server.mysql().user(),
                server.mysql().password());
        connection.setAutoCommit(autoCommit);
        return AdminConnection.wrap(server.name(), connection);
    }

    void enqueueCredits(List<Credit> credits) {
        credits.stream()
                .collect(Collectors.groupingBy(credit -> accounts.getShardIndex(credit.from())))
                .forEach((shard, shardCredits) -> Lists.partition(shardCredits, PAGE_SIZE)
                        .forEach(page -> shardPollers
                                .get(shard)
                                .source()
                                .update(page.stream()
                                        .map(credit -> "('" + credit.toPayload() + "')")
                                        .collect(Collectors.joining(
                                                ",", "INSERT INTO " + MESSAGES + " (body) VALUES ", "")))));
    }

    /** Returns once no message is left. */
    void drain(Credit.Effect effect, boolean deletesPages) {
        ParallelTasks.forEach(shardPollers, shardPoller -> {
            for (List<Row> page = readNextPage(shardPoller); !page.isEmpty(); page = readNextPage(shardPoller)) {
                for (List<Row> rows : Lists.partition(page, deletesPages ? PAGE_SIZE : 1)) {
                    rows.forEach(row -> deliver(shardPoller, row, effect));
                    shardPoller
                            .source()
                            .update(rows.stream()
                                    .map(row -> String.valueOf(row.id()))
                                    .collect(Collectors.joining(
                                            ",", "DELETE FROM " + MESSAGES + " WHERE id IN (", ")")));
                }
            }
        });
    }

    /** Only the effects, one statement each, with a thread for each shard and a commit for each page. */
    void applyEffectsOnly(Credit.Effect effect, List<Credit> credits) {
        ParallelTasks.forEach(
                shardPollers,
                shardPoller -> shardPoller.targets().get(shardPoller.shard()).call(connection -> {
                    List<Credit> shardCredits = credits.stream()
                            .filter(credit -> accounts.getShardIndex(credit.to()) == shardPoller.shard())
                            .toList();
                    for (List<Credit> page : Lists.partition(shardCredits, PAGE_SIZE)) {
                        for (Credit credit : page) {
                            effect.apply(connection, credit);
                        }
                        connection.commit();
                    }
                    return true;
                }));
    }

    private static List<Row> readNextPage(ShardPoller shardPoller) {
        return shardPoller
                .source()
                .queryList(
                        "SELECT id, body FROM " + MESSAGES + " ORDER BY id LIMIT " + PAGE_SIZE,
                        row -> new Row(row.getLong(1), Credit.parse(row.getString(2))));
    }

    private void deliver(ShardPoller shardPoller, Row row, Credit.Effect effect) {
        AdminConnection target =
                shardPoller.targets().get(accounts.getShardIndex(row.credit().to()));
        boolean isNew =
                target.update("INSERT IGNORE INTO polled_receipts VALUES (?, ?)", shardPoller.shard(), row.id()) > 0;
        target.call(connection -> {
            if (isNew) {
                effect.apply(connection, row.credit());
            }
            connection.commit();
            return true;
        });
    }

    @Override
    public void close() {
        for (ShardPoller shardPoller : shardPollers) {
            shardPoller.source().close();
            shardPoller.targets().forEach(AdminConnection::close);
        }
    }
}

package io.ringshift.proxy;

import static io.ringshift.proxy.ProtocolFixture.CLUSTER;
import static io.ringshift.proxy.RawClient.createCommand;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.query.wire.CommandCodes;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Sends the same commands to the proxy and to one server, and compares the replies packet by packet. */
class ReplyComparisonTest {
    private static final long USER_0 = CLUSTER.findUserOnShard(0);
    private static final long USER_1 = CLUSTER.findUserOnShard(1);
    private static final long USER_2 = CLUSTER.findUserOnShard(2);
    private static ProtocolFixture fixture;

    private final List<String> differences = new ArrayList<>();
    private RawClient proxy;
    private RawClient reference;

    private interface Exchange {
        List<String> run(RawClient client) throws IOException;
    }

    @BeforeAll
    static void startProxy() {
        CLUSTER.addShardedTable(
                "notes", "user_id BIGINT, id INT, score TINYINT, body LONGBLOB, PRIMARY KEY (user_id, id)");
        for (String database : List.of(CLUSTER.database, CLUSTER.referenceDatabase)) {
            SharedServers.mysql(0)
                    .execute(
                            database,
                            "CREATE TABLE plain (user_id BIGINT, id INT, score TINYINT, body LONGBLOB, PRIMARY KEY (user_id, id))",
                            "CREATE TABLE numbered (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, name CHAR(5) UNIQUE, hits INT)",
                            "CREATE PROCEDURE report(IN low INT, OUT total INT, INOUT label VARCHAR(9)) BEGIN"
                                    + " SELECT id FROM coupons WHERE id > low ORDER BY id; SELECT 'one' AS only_row;"
                                    + " SET total = low + 1, label = CONCAT(label, '!'); END",
                            "CREATE PROCEDURE list_then_fail(IN fails INT) BEGIN SELECT id FROM coupons WHERE id < 3;"
                                    + " IF fails THEN SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 1644; END IF;"
                                    + " SELECT id FROM coupons WHERE id < 0; END");
        }
        fixture = new ProtocolFixture();
    }

    @AfterAll
    static void stopProxy() throws IOException {
        fixture.close();
    }

    @AfterEach
    void assertNoDifferences() throws IOException {
        fixture.closeClients();
        assertThat(String.join("\n", differences)).isEmpty();
    }

    private void connect(int capabilities) throws IOException {
        proxy = fixture.connect(ProtocolFixture.ADMIN, capabilities);
        reference = fixture.connectReference(capabilities);
    }

    private static String getDatabase(RawClient client) {
        return client.tcp.getPort() == fixture.getPort() ? CLUSTER.database : CLUSTER.referenceDatabase;
    }

    private void compare(String label, Exchange exchange) throws IOException {
        List<String> expected = exchange.run(reference).stream()
                .map(line -> line.replace(CLUSTER.referenceDatabase, CLUSTER.database))
                .toList();
        proxy.errorMessage = "";
        List<String> actual = exchange.run(proxy);
        int index = 0;
        while (index < Math.min(expected.size(), actual.size())
                && expected.get(index).equals(actual.get(index))) {
            index++;
        }
        if (!actual.equals(expected)) {
            differences.add("%s: packet %d is %s instead of %s. %s"
                    .formatted(
                            label,
                            index,
                            actual.stream().skip(index).findFirst().orElse("missing"),
                            expected.stream().skip(index).findFirst().orElse("missing"),
                            proxy.errorMessage));
        }
    }

    /** In each of {@code queries}, {@code $0} to {@code $2} stand for a user on that shard. */
    private void compareQueries(String... queries) throws IOException {
        for (String sql : queries) {
            compare(sql, client -> client.query(insertUsers(sql)));
        }
    }

    private static String insertUsers(String sql) {
        return sql.replace("$0", "" + USER_0).replace("$1", "" + USER_1).replace("$2", "" + USER_2);
    }

    private void comparePrepared(String sql, Object... parameters) throws IOException {
        compare("prepared " + sql, client -> client.prepareAndExecute(insertUsers(sql), parameters));
    }

    /** Compares values only, since the type of an expression may depend on how it was rewritten. */
    private void compareRows(String sql) throws IOException {
        compare(sql, client -> client.queryRows(insertUsers(sql)));
    }

    private void compareCommand(byte... command) throws IOException {
        compare("command " + command[0], client -> client.run(command));
    }

    @Test
    void greetingHasTheVersionAndCollationOfTheHomeShard() throws IOException {
        try (ProtocolFixture unused = new ProtocolFixture()) {
            RawClient first = unused.open(RawClient.DEFAULT);
            first.readGreeting();
            connect(RawClient.DEFAULT);

            for (RawClient client : List.of(first, fixture.connect())) {
                assertThat(client.serverVersion).isEqualTo(reference.serverVersion);
                assertThat(client.serverCollationId).isEqualTo(reference.serverCollationId);
            }
        }
        compareQueries("SELECT VERSION()", "SELECT name, city FROM users WHERE user_id = $2");
    }

    @ParameterizedTest
    @ValueSource(strings = {"utf8mb4 COLLATE utf8mb4_0900_as_cs", "utf8mb4 COLLATE utf8mb4_0900_bin", "latin1"})
    void columnsHaveTheSessionCollation(String names) throws IOException {
        connect(RawClient.DEFAULT);
        compareQueries(
                "SET NAMES " + names,
                "SELECT name, city, 'x' FROM users WHERE user_id = $2",
                "SELECT user_id, name, city FROM users ORDER BY user_id");
    }

    @ParameterizedTest
    @ValueSource(ints = {RawClient.DEFAULT, RawClient.CLASSIC_EOF})
    void commandsWithoutSql(int capabilities) throws IOException {
        connect(capabilities);
        compareCommand((byte) CommandCodes.PING);
        compareCommand((byte) 0x63);
        compareCommand(createCommand(CommandCodes.INIT_DB, "no_such_database"));
        compareCommand(createCommand(CommandCodes.INIT_DB, ""));
        // A server would count the last error as a warning of each command, until a statement clears it.
        compareQueries("DO 1");
        compareCommand(createCommand(CommandCodes.INIT_DB, "information_schema"));
        compareRows("SELECT DATABASE()");
        compare("init-db", client -> client.run(createCommand(CommandCodes.INIT_DB, getDatabase(client))));
        for (String pattern : List.of("", "%_ID", "n_te")) {
            compare("field list " + pattern, client -> client.listFields("orders", pattern));
        }
        compare("field list of no table", client -> client.listFields("no_such_table", ""));
        for (int option : new int[] {1, 2, 0}) {
            compareQueries("DO 1");
            compareCommand((byte) CommandCodes.SET_OPTION, (byte) option, (byte) 0);
            compareQueries("DO 1; DO 2", "DO 1;");
        }
        compareCommand(createCommand(CommandCodes.STMT_RESET, 99));

        proxy.send(new byte[] {CommandCodes.STATISTICS});
        assertThat(new String(proxy.readPacket(), UTF_8)).matches("Uptime: \\d+  Threads: 1  Questions: \\d+  .*");
        proxy.send(new byte[] {CommandCodes.QUIT});
        assertThat(proxy.readUntilClosed()).isZero();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void resetAndChangeOfUserClearTheSession(boolean changesUser) throws IOException {
        connect(RawClient.DEFAULT);
        compareQueries(
                "SET @kept = 1, time_zone = '+03:00', sql_mode = 'NO_BACKSLASH_ESCAPES', autocommit = 0",
                "INSERT INTO notes (user_id, id) VALUES ($0, 900), ($1, 900)");
        compare("prepare", client -> client.prepare("DO 1"));
        compare(
                "reset",
                client -> changesUser
                        ? List.of(client.changeUser(
                                ProtocolFixture.ADMIN,
                                ProtocolFixture.getPassword(ProtocolFixture.ADMIN),
                                getDatabase(client)))
                        : client.run(new byte[] {CommandCodes.RESET_CONNECTION}));
        compare("execute", RawClient::execute);
        compareRows("SELECT @kept, FROM_UNIXTIME(0), @@sql_mode, @@autocommit, DATABASE(), LAST_INSERT_ID()");
        compareQueries("SELECT id FROM notes WHERE id = 900");
    }

    @ParameterizedTest
    @ValueSource(ints = {RawClient.DEFAULT, RawClient.CLASSIC_EOF})
    void severalStatementsAndResults(int capabilities) throws IOException {
        connect(capabilities);
        compareQueries(
                "SELECT * FROM users WHERE user_id = $2; DO 1; SELECT id FROM orders ORDER BY id LIMIT 3; SELECT ';'",
                "SELECT 1; SELECT nothing FROM users; INSERT INTO notes (user_id, id) VALUES ($0, 901)",
                "SELECT id FROM notes WHERE id = 901",
                "SELECT 1; SELEC 2; SELECT 3",
                "SELECT 1; SELECT 'unclosed",
                "SELECT 1 ;; \n",
                "SELECT 1 /* ; */; # ;\nSELECT 2",
                "SET sql_mode = 'NO_BACKSLASH_ESCAPES'; SELECT 'a\\'; SET sql_mode = DEFAULT",
                "BEGIN; SELECT id FROM coupons WHERE id = 1; COMMIT",
                "CALL list_then_fail(0); SELECT 1",
                "CALL list_then_fail(1); SELECT 1",
                "DROP PROCEDURE IF EXISTS blocks",
                "CREATE PROCEDURE blocks(begin INT) BEGIN DECLARE end INT DEFAULT 2; IF begin THEN SELECT begin, end;"
                        + " END IF; END; CALL blocks(1); DROP PROCEDURE blocks",
                "",
                " ",
                ";",
                "/* comment */",
                "SELECT ?");
        comparePrepared("SELECT 1; SELECT 2");
        comparePrepared("DO 1; DO 2");
        comparePrepared("SELECT id FROM coupons WHERE id = 1;");
        comparePrepared("");
    }

    @ParameterizedTest
    @ValueSource(ints = {RawClient.DEFAULT, RawClient.CLASSIC_EOF})
    void procedureReturnsResultsAndOutParameters(int capabilities) throws IOException {
        connect(capabilities);
        for (String names : List.of("utf8mb4", "latin1")) {
            compareQueries("SET NAMES " + names);
            comparePrepared("CALL report(?, ?, ?)", 9, null, "abc");
            comparePrepared("CALL list_then_fail(?)", 0);
            comparePrepared("CALL list_then_fail(?)", 1);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {RawClient.DEFAULT, RawClient.CLASSIC_EOF})
    void statusFlagsFollowTheTransaction(int capabilities) throws IOException {
        connect(capabilities);
        compareQueries(
                "BEGIN",
                "INSERT INTO notes (user_id, id) VALUES ($0, 902)",
                "SAVEPOINT first",
                "INSERT INTO notes (user_id, id) VALUES ($1, 902), ($2, 902)",
                "INSERT INTO notes (user_id, id) VALUES ($1, 902)",
                "SELECT user_id FROM notes WHERE id = 902 ORDER BY user_id",
                "ROLLBACK TO first",
                "SELECT user_id FROM notes WHERE id = 902 ORDER BY user_id",
                "RELEASE SAVEPOINT first",
                "ROLLBACK TO first",
                "ROLLBACK AND CHAIN",
                "ROLLBACK",
                "START TRANSACTION READ ONLY",
                "SELECT user_id FROM users WHERE user_id = $1",
                "DELETE FROM notes WHERE user_id = $1",
                "COMMIT",
                "SET autocommit = 0",
                "SELECT user_id FROM users WHERE user_id = $1");
        compareCommand((byte) CommandCodes.PING);
        compareQueries("COMMIT", "SET autocommit = 1", "SET sql_mode = 'NO_BACKSLASH_ESCAPES'", "SELECT 1");
        compareQueries("BEGIN", "COMMIT RELEASE");
        assertThat(proxy.readUntilClosed()).isZero();
    }

    @ParameterizedTest
    @ValueSource(ints = {RawClient.DEFAULT, RawClient.CLASSIC_EOF | Capabilities.FOUND_ROWS})
    void writesReportCountsWarningsAndInfo(int capabilities) throws IOException {
        connect(capabilities);
        for (String table : List.of("notes", "plain")) {
            String insert = " INTO " + table + " (user_id, id, score) VALUES ";
            compareQueries(
                    "INSERT" + insert + "($0, 1, 1)",
                    "INSERT" + insert + "($0, 2, 1), ($0, 3, 2)",
                    "INSERT" + insert + "($0, 4, 1), ($1, 5, 2), ($2, 6, 1)",
                    "INSERT" + insert + "($0, 7, 1), ($0, 8, 1), ($1, 9, 2)",
                    "INSERT" + insert + "($0, 10, 1), ($1, 5, 2)",
                    "INSERT" + insert + "($0, 10, 1000)",
                    "INSERT IGNORE" + insert + "($0, 4, 1), ($1, 11, 1000), ($2, 6, 1)",
                    "INSERT" + insert + "($0, 1, 1) ON DUPLICATE KEY UPDATE score = 1",
                    "INSERT" + insert
                            + "($0, 1, 1), ($0, 2, 1), ($1, 5, 1), ($2, 12, 1) ON DUPLICATE KEY UPDATE score = 1",
                    "REPLACE" + insert + "($0, 1, 7), ($1, 13, 1), ($2, 6, 3)",
                    "UPDATE " + table + " SET score = 1 WHERE user_id = $0",
                    "UPDATE " + table + " SET score = 1",
                    "UPDATE " + table + " SET score = 1 WHERE id < 0",
                    "UPDATE " + table + " SET score = id % 2 ORDER BY id LIMIT 5",
                    "UPDATE IGNORE " + table + " SET score = 1000 WHERE id IN (4, 5)",
                    "UPDATE " + table + " SET user_id = $2 WHERE id IN (4, 5, 6)",
                    "INSERT INTO " + table + " (user_id, id) SELECT user_id, 50 FROM users WHERE user_id < 9",
                    "SELECT id, id / 0 FROM " + table + " ORDER BY id, user_id",
                    "SELECT id / 0 FROM " + table + " WHERE user_id = $1");
            comparePrepared("UPDATE " + table + " SET score = ? WHERE id < ?", 1, 9);
            comparePrepared("UPDATE " + table + " SET score = ? WHERE user_id = ?", 1, USER_1);
            compareQueries("DELETE FROM " + table + " ORDER BY id LIMIT 2", "DELETE FROM " + table);
        }
    }

    @Test
    void errorsHaveMysqlNumbers() throws IOException {
        connect(RawClient.DEFAULT);
        for (String sql : List.of(
                "SELECT * FROM no_such_table",
                "SELECT nothing FROM users WHERE user_id = $2",
                "SELECT nothing FROM users",
                "SELECT FROM users",
                "SELECT (1",
                "SELEC 1",
                "SELECT user_id FROM users, orders",
                "SELECT no_such_function(1)",
                "INSERT INTO users (user_id) VALUES ($2)",
                "INSERT INTO notes (user_id, id) VALUES ($2, NULL)",
                "SELECT (SELECT id FROM coupons)",
                "CALL no_such_procedure()",
                "KILL 0")) {
            compareQueries(sql);
            comparePrepared(sql);
        }
    }

    @Test
    void insertIdsAreThoseOfOneServer() throws IOException {
        connect(RawClient.DEFAULT);
        for (String sql : List.of(
                "INSERT INTO numbered (name) VALUES ('a'), ('b')",
                "INSERT INTO numbered (id, name) VALUES (70, 'c')",
                "INSERT INTO numbered (name) VALUES ('b') ON DUPLICATE KEY UPDATE hits = 1",
                "INSERT INTO numbered (name) VALUES ('c') ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)",
                "UPDATE numbered SET hits = LAST_INSERT_ID(5) WHERE id = 1",
                "INSERT INTO numbered (id, name) VALUES (18446744073709551000, 'd')",
                "INSERT INTO numbered (name) VALUES ('e')",
                "BEGIN",
                "INSERT INTO orders (id, user_id) VALUES (7000, $1)",
                "INSERT INTO orders (id, user_id) VALUES (7001, $2), (7002, $0), (7003, $1)",
                "ROLLBACK")) {
            compareQueries(sql, "SELECT LAST_INSERT_ID() AS alias");
            comparePrepared("SELECT LAST_INSERT_ID()");
        }
    }

    @Test
    void preparedStatementKeepsItsDefaultDatabase() throws IOException {
        String otherDatabase = SharedServers.uniqueName("other");
        SharedServers.mysql(0)
                .execute(
                        "",
                        "CREATE DATABASE " + otherDatabase,
                        "CREATE TABLE " + otherDatabase + ".coupons (id INT) SELECT 1000 AS id");
        connect(RawClient.DEFAULT);
        compare("prepare", client -> client.prepare("SELECT id FROM coupons ORDER BY id LIMIT 1"));
        compareQueries("USE " + otherDatabase);
        compare("execute", RawClient::execute);
        compareRows("SELECT id, DATABASE() FROM coupons");
    }

    @ParameterizedTest
    @ValueSource(ints = {RawClient.DEFAULT, RawClient.CLASSIC_EOF})
    void cursorReturnsRowsOnDemand(int capabilities) throws IOException {
        connect(capabilities);
        for (String sql : List.of(
                "SELECT id FROM coupons WHERE id > ? ORDER BY id",
                "SELECT id FROM coupons WHERE id > ? AND id < 0",
                "SELECT user_id FROM users WHERE user_id > ? AND user_id < 15 ORDER BY user_id",
                "DELETE FROM notes WHERE id = ?")) {
            compare(sql, client -> client.prepare(sql));
            compare("fetch before execute", client -> client.fetch(1));
            for (int round = 0; round < 2; round++) {
                compare("open " + sql, client -> omitColumns(client.run(client.createExecute(true, 2))));
                compare("fetch 4 of " + sql, client -> client.fetch(4));
            }
            compareQueries("SELECT 1");
            for (int rowCount : new int[] {0, 6, 100, 1}) {
                compare("fetch " + rowCount + " of " + sql, client -> client.fetch(rowCount));
            }
            compare("open " + sql, client -> omitColumns(client.run(client.createExecute(true, 2))));
            compare("reset", client -> client.run(createCommand(CommandCodes.STMT_RESET, client.statementId)));
            compare("fetch after reset", client -> client.fetch(1));
        }
        String large = "SELECT id, REPEAT('x', 5000) FROM orders WHERE id > ? ORDER BY id";
        compare(large, client -> {
            client.prepare(large);
            client.run(client.createExecute(true, 0));
            client.queryRows("SELECT COUNT(*) FROM orders");
            return client.fetch(290);
        });
    }

    /** A server describes a cursor's columns as those of its temporary table. */
    private static List<String> omitColumns(List<String> reply) {
        return reply.stream().filter(line -> !line.startsWith("COLUMN")).toList();
    }

    @Test
    void longDataAppliesToOneExecution() throws IOException {
        connect(RawClient.DEFAULT);
        compare("prepare", client -> client.prepare("INSERT INTO notes (user_id, id, body) VALUES (?, ?, ?)"));
        compare("chunks", client -> {
            client.send(client.createLongData(2, new byte[] {(byte) 0xff, '\'', '\\', 0}));
            client.send(client.createLongData(2, new byte[0]));
            client.send(client.createLongData(2, createRandomBytes(70_000)));
            return client.execute(USER_1, 1, Void.class);
        });
        compare("no long data", client -> client.execute(USER_1, 2, "inline"));
        compare("empty", client -> {
            client.send(client.createLongData(2, new byte[0]));
            return client.execute(USER_2, 3, Void.class);
        });
        compare("reset", client -> {
            client.send(client.createLongData(2, new byte[] {1}));
            client.run(createCommand(CommandCodes.STMT_RESET, client.statementId));
            return client.execute(USER_0, 4, "after reset");
        });
        compare("wrong index", client -> {
            client.send(client.createLongData(3, new byte[] {1}));
            return client.execute(USER_0, 5, "not stored");
        });
        compare("closed", client -> {
            client.send(createCommand(CommandCodes.STMT_CLOSE, client.statementId));
            client.send(client.createLongData(2, new byte[] {1}));
            return client.execute(USER_0, 6, "not stored");
        });
        compareQueries("SELECT * FROM notes ORDER BY id", "DELETE FROM notes");
    }

    private static byte[] createRandomBytes(int length) {
        byte[] bytes = new byte[length];
        new Random(length).nextBytes(bytes);
        return bytes;
    }

    @ParameterizedTest
    @ValueSource(strings = {"utf8mb4", "latin1", "binary", "gbk", "sjis"})
    @Tag("long")
    void literalsOfRandomBytesKeepTheirValues(String charset) throws IOException {
        connect(RawClient.DEFAULT);
        compareQueries("SET NAMES " + charset);
        // In gbk and sjis, some of these end with a backslash or a backtick that is the second byte of a character.
        List<String> fragments = List.of(
                "a",
                "?",
                ";",
                "''",
                "\\'",
                "\\\\",
                "\\0",
                "\\%",
                "\"",
                "#",
                "/*",
                "\u00ff",
                "\u00c3\u00a9 ",
                "\u0080 ",
                "\u0095\\n",
                "\u00e0`",
                "\\\u00e9 ");
        Random random = new Random(1);
        for (int round = 0; round < 100; round++) {
            StringBuilder literal = new StringBuilder();
            random.ints(random.nextInt(7), 0, fragments.size()).forEach(index -> literal.append(fragments.get(index)));
            String sql = "SELECT HEX(_binary'" + literal + "'), HEX(_latin1 '" + literal + "'); SELECT 'next'";
            byte[] command = ((char) CommandCodes.QUERY + sql).getBytes(ISO_8859_1);
            compare(sql, client -> omitColumns(client.run(command)));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"notes", "plain"})
    void loadsLocalFile(String table) throws IOException {
        connect(RawClient.DEFAULT);
        String rows = "$0\t1\t1\ta\n$1\t2\t2\tb\n$2\t3\t3\t\\N\n";
        for (String file : List.of(rows, "", rows + "$1\t4\t1000\tc\n", "$2\t5\n", "$0\t6\t1\ta\textra\n")) {
            proxy.localFile = insertUsers(file).getBytes(UTF_8);
            reference.localFile = proxy.localFile;
            compareQueries(
                    "LOAD DATA LOCAL INFILE 'dir/é.tsv' INTO TABLE " + table,
                    "LOAD DATA LOCAL INFILE 'a' REPLACE INTO TABLE " + table + "; SELECT 1",
                    "SELECT * FROM " + table + " ORDER BY id");
        }
        compareQueries("LOAD DATA LOCAL INFILE 'a' INTO TABLE no_such_table", "DELETE FROM " + table);
        connect(RawClient.DEFAULT & ~Capabilities.LOCAL_FILES);
        compareQueries("LOAD DATA LOCAL INFILE 'a' INTO TABLE " + table, "SELECT 1");
    }

    @Tag("long")
    @ParameterizedTest
    @ValueSource(ints = {RawClient.DEFAULT, RawClient.CLASSIC_EOF | Capabilities.SSL})
    void transfersPacketsOfSeveralFrames(int capabilities) throws IOException {
        connect(capabilities);
        // The row has 4 bytes more than its value as text, and 6 more in the binary protocol.
        for (int excess : new int[] {-6, -4, 1}) {
            String value = "SELECT REPEAT('x', " + (RawClient.MAX_FRAME_LENGTH + excess) + ") AS v FROM users ";
            for (String sql :
                    List.of(value + "WHERE user_id = $2", value + "WHERE user_id IN ($0, 1000, 1001, 1002)")) {
                compare(sql, client -> omitColumns(client.query(insertUsers(sql))));
                compare("prepared " + sql, client -> omitColumns(client.prepareAndExecute(insertUsers(sql))));
            }
        }
        for (int excess : new int[] {0, 9}) {
            String head = "INSERT INTO notes (user_id, id, body) VALUES (" + USER_1 + ", " + excess + ", '";
            String sql = head + "y".repeat(RawClient.MAX_FRAME_LENGTH + excess - head.length() - 3) + "')";
            compare("text of excess " + excess, client -> client.query(sql));
            byte[] body = createRandomBytes(RawClient.MAX_FRAME_LENGTH + excess - 38);
            comparePrepared("INSERT INTO notes (user_id, id, body) VALUES (?, ?, ?)", USER_2, excess + 1, body);
        }
        byte[] chunk = createRandomBytes(RawClient.MAX_FRAME_LENGTH);
        compare("long data", client -> {
            client.send(client.createLongData(2, chunk));
            client.send(client.createLongData(2, chunk));
            return client.execute(USER_0, 20, Void.class);
        });
        compareQueries("SELECT id, LENGTH(body), CRC32(body) FROM notes ORDER BY id", "DELETE FROM notes");
    }
}

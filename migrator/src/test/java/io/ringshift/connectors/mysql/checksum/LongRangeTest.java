package io.ringshift.connectors.mysql.checksum;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.verify.RangeComparator;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class LongRangeTest {
    private final MysqlServer server = SharedServers.mysql(0);
    private final String database = SharedServers.uniqueName("long_range");

    @Test
    @Tag("long")
    void findsDifferenceBeyondServerConcatenationLimit() {
        server.execute("", "CREATE DATABASE " + database);
        server.execute(
                database,
                "CREATE TABLE a (id INT PRIMARY KEY, v VARBINARY(60000) NOT NULL)",
                "SET cte_max_recursion_depth = 20000",
                "INSERT INTO a WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 16000) SELECT i, '' FROM n",
                "ANALYZE TABLE a");
        try (AdminConnection owner = openConnection();
                AdminConnection copy = openConnection()) {
            TableDefinition definitionBeforeGrowth = DatabaseSchema.readTable(owner, "a");
            server.execute(
                    database,
                    "UPDATE a SET v = REPEAT('x', 60000) WHERE id <= 1200",
                    "CREATE TABLE b LIKE a",
                    "INSERT INTO b SELECT * FROM a",
                    "UPDATE b SET v = 'other' WHERE id = 1201");
            ChecksumComparator comparison = new ChecksumComparator(
                    "a",
                    definitionBeforeGrowth,
                    "TRUE",
                    new ComparedTable("owner", "a", work -> work.accept(owner)),
                    new ComparedTable("copy", "b", work -> work.accept(copy)),
                    () -> {});

            List<RangeComparator.RangeResult<RowKey>> ranges = new ArrayList<>();
            comparison.startScan().compareNextRanges(ranges::add);
            RangeComparator.RangeResult<RowKey> first = ranges.get(0);

            assertThat(first.rowCount()).isGreaterThan(1201);
            assertThat(first.mismatchedKeys()).hasSize(1);
        }
    }

    private AdminConnection openConnection() {
        return AdminConnection.open(
                "The server", MysqlUrl.parse(server.url(database)), new Credentials(server.user(), server.password()));
    }
}

package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.outbox.Address;
import io.ringshift.outbox.Outbox;
import io.ringshift.router.RingshiftDriver;
import io.ringshift.sandbox.SharedServers;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OutboxTest {
    @Test
    void relaysMessagesAndMaintainsMirrors(@TempDir Path directory) throws SQLException {
        ShellProcessFixture shell = new ShellProcessFixture(directory);
        ShopDatabaseFixture shop = new ShopDatabaseFixture(shell).initializeCluster(2);
        shop.getServer(0)
                .execute(
                        shop.database,
                        "DELETE FROM orders WHERE id > 300",
                        "CREATE TABLE blocks (a BIGINT, b BIGINT, PRIMARY KEY (a, b)) SELECT id AS a, id + 1 AS b FROM customers WHERE id < 50");
        String out = shell.runWithInput("""
                table add blocks --key a
                table add orders --key user_id --slot-id id
                table index customers --key name
                rebalance apply --yes
                rebalance cleanup --yes
                table mirror blocks --key b
                table mirror blocks --key b
                sql "INSERT INTO blocks VALUES (1, 42)"
                sql "INSERT INTO countries VALUES ('ZZ', 'Nowhere')"
                explain "SELECT * FROM customers WHERE name = 'customer 42'"
                table list
                cluster check
                """).assertExitCode(0).out();
        assertThat(out)
                .contains("1 slot,", "mirror of blocks", "index of customers", "id encodes the slot")
                .doesNotContain("_ringshift_outbox");
        assertThat(shop.queryColumn(1, "SELECT a FROM blocks_by_b WHERE b = 42"))
                .containsExactly("1", "41");
        assertThat(shop.queryColumn(1, "SELECT name FROM countries WHERE code = 'ZZ'"))
                .containsExactly("Nowhere");

        try (Connection connection = DriverManager.getConnection(
                "jdbc:ringshift://" + SharedServers.zooKeeper().connectString() + "/" + shell.cluster,
                shop.getServer(0).user(),
                shop.getServer(0).password())) {
            for (long customer : List.of(42L, 777_777L, 888_888L)) {
                Outbox.send(
                        connection,
                        Address.of("customers", 1),
                        "rename",
                        Address.of("customers", customer),
                        "it's :key");
            }
        } finally {
            RingshiftDriver.closeIdle();
        }
        shop.getServer(1).execute(shop.database, "DELETE FROM blocks_by_b WHERE b = 42 AND a = 1");
        String relay =
                "outbox relay --once --attempts 1 --json --handler \"rename=UPDATE customers SET name = :body WHERE id = :key\"\n";
        ShellProcessFixture.Result result = shell.runWithInput(relay + "outbox status --json\noutbox dead --json\n"
                        + "sql \"INSERT INTO customers (id, name, country) VALUES (777777, 'x', 'ZZ')\" --json\noutbox retry --json\n"
                        + relay
                        + "outbox discard --destination rename --yes --json\noutbox status --json\nverify --json\n")
                .assertExitCode(3);
        assertThat(result.parseJsonDocuments())
                .map(Object::toString)
                .satisfiesExactly(
                        relayed -> assertThat(relayed).isEqualTo("{delivered=1}"),
                        status ->
                                assertThat(status).contains("destination=rename, ready=0, retrying=0, held=0, dead=2"),
                        dead -> assertThat(dead).contains("key=777777", "key=888888", "matched no row"),
                        inserted -> assertThat(inserted).isEqualTo("{updated=1}"),
                        retried -> assertThat(retried).isEqualTo("{retried=2}"),
                        relayed -> assertThat(relayed).isEqualTo("{delivered=1}"),
                        discarded -> assertThat(discarded).isEqualTo("{discarded=1}"),
                        status -> assertThat(status).isEqualTo("{destinations=[]}"),
                        verified -> assertThat(verified).contains("table=blocks_by_b, key=b=42, a=1, kind=missing"));
        assertThat(shop.queryColumn(1, "SELECT name FROM customers WHERE id = 42"))
                .containsExactly("it's :key");

        shell.runWithInput("verify --repair --yes\ntable remove blocks_by_b --yes\ntable mirror blocks --key a\n")
                .assertExitCode(4)
                .assertStderrContains("is its shard key");
        assertThat(shop.queryColumn(1, "SHOW TABLES LIKE 'blocks%'")).containsExactly("blocks");
    }
}

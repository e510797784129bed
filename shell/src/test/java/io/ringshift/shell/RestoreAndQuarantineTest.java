package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.idgen.IdTags;
import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.SharedServers;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What the checks report about ID tags and stray rows, and that their remedies work. Key 42 belongs to s1. */
class RestoreAndQuarantineTest {
    private ShellProcessFixture shell;
    private ShopDatabaseFixture shop;
    private RingStore store;

    @BeforeEach
    void createCluster(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
        shop = new ShopDatabaseFixture(shell).initializeCluster(2);
        store = RingStore.connect(SharedServers.zooKeeper().connectString(), shell.cluster);
    }

    @AfterEach
    void closeStore() {
        store.close();
    }

    @Test
    void bothChecksFailAfterARestoreUntilTheClusterIsRecovered() {
        shell.run("id create invoices").assertExitCode(0);
        String path = store.path("ids/invoices");
        byte[] backup = store.call(zk -> zk.getData().forPath(path));
        shell.run("id next invoices --count 3").assertExitCode(0);
        store.call(zk -> zk.setData().forPath(path, backup));

        shell.run("cluster check").assertExitCode(1).assertStderrContains("'invoices'", "Run 'cluster recover'");
        shell.run("verify").assertExitCode(3).assertStderrContains("'invoices'", "Run 'cluster recover'");

        assertThat(shell.runWithInput("cluster recover --yes\ncluster check\nverify\nid next invoices\n")
                        .assertExitCode(0)
                        .out())
                .contains("10000000000001");
    }

    @Test
    @Tag("long")
    void processWithNoLedgerNeedsTrustAndARecordedTag() {
        IdTags tags = new IdTags(store);
        tags.create("tickets", 1, 10, Long.MAX_VALUE);
        assertThatThrownBy(() -> tags.open("tickets")).hasMessageContaining("'id trust-zookeeper'");
        assertThat(shell.runWithInput("id trust-zookeeper --yes\ncluster check\n")
                        .assertExitCode(0)
                        .out())
                .contains("id trust-zookeeper --revoke");
        assertThatThrownBy(() -> tags.open("tickets")).hasMessageContaining("'id record'");
        shell.run("id record").assertExitCode(0);
        String path = store.path("ids/tickets");
        byte[] backup = store.call(zk -> zk.getData().forPath(path));
        assertThat(tags.open("tickets").next()).isEqualTo(1);

        store.call(zk -> zk.setData().forPath(path, backup));
        shell.run("cluster recover --yes").assertExitCode(0);

        assertThat(tags.open("tickets").next()).isGreaterThan(10);
        shell.run("id trust-zookeeper --revoke").assertExitCode(0);
        assertThatThrownBy(() -> tags.open("tickets")).hasMessageContaining("'id trust-zookeeper'");
    }

    @Test
    void verifyAdvisesARepairOnlyWhereItHelps() {
        shell.runWithInput("rebalance apply\nrebalance cleanup\n", "--yes").assertExitCode(0);
        String idOnHome = shop.queryColumn(0, "SELECT MIN(id) FROM orders").get(0);
        String insert = "INSERT INTO orders (id, user_id, total) VALUES (" + idOnHome + ", 42, 1)";
        shop.getServer(1).execute(shop.database, insert);
        shop.getServer(0)
                .execute(shop.database, "INSERT INTO customers SELECT 42, name, country FROM customers LIMIT 1");

        ShellProcessFixture.Result duplicate =
                shell.run("verify orders").assertExitCode(3).assertStderrContains("delete one of its rows");
        assertThat(duplicate.out()).contains("duplicate_id");
        assertThat(duplicate.err()).doesNotContain("--repair");
        shell.run("verify customers").assertExitCode(3).assertStderrContains("'verify --repair' moves misplaced rows");

        shell.runWithInput("sql \"DELETE FROM orders WHERE user_id = 42 AND id = " + idOnHome
                        + "\"\nverify --repair --yes\n")
                .assertExitCode(0)
                .assertStderrContains("_ringshift_quarantine on shard s0");
        assertThat(shell.run("cluster check").assertExitCode(0).out())
                .contains("_ringshift_quarantine on shard s0", "1 of customers");
    }

    @Test
    @Tag("long")
    void idReleaseFreesTheRangeOfAKilledClient() {
        shell.runWithInput("rebalance apply\nsql \"INSERT INTO orders (user_id, total) VALUES (42, 1)\"\n", "--yes")
                .assertExitCode(0);
        // What a client leaves behind when it is killed: a reserved range that is not released.
        IdTags tags = new IdTags(store);
        long id = tags.get("table.orders").reserved() + 100;
        tags.restore(tags.get("table.orders").reservedUpTo(id));
        String insert = "sql \"INSERT INTO orders (id, user_id, total) VALUES (" + id + ", 42, 2)\"\n";
        shell.runWithInput(insert).assertStderrContains("may still issue", "'id release'");

        shell.runWithInput("id release table.orders " + id + " --yes\n" + insert)
                .assertExitCode(0);

        assertThat(shop.queryColumn(1, "SELECT user_id FROM orders WHERE id = " + id))
                .containsExactly("42");
    }
}

package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.sandbox.SharedServers;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RecoverTest {
    private ShellProcessFixture shell;
    private ShopDatabaseFixture shop;

    @BeforeEach
    void loadShop(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
        shop = new ShopDatabaseFixture(shell).initializeCluster(2);
    }

    @Test
    @Tag("long")
    void recoversClusterAndIdSequencesFromShards() {
        shell.runWithInput(
                        "id create invoices\nid create tickets\ncluster export --out saved.json\nid next invoices --count 3\n")
                .assertExitCode(0);
        List<Shard> shards = shop.readTopology().getShards();
        try (RingStore store = RingStore.connect(SharedServers.zooKeeper().connectString(), shell.cluster)) {
            store.call(zk -> zk.delete().deletingChildrenIfNeeded().forPath("/ringshift/" + shell.cluster) == null);
        }

        shell.run("ring show").assertExitCode(4).assertStderrContains("cluster recover");
        shell.run("cluster recover --from saved.json")
                .assertExitCode(4)
                .assertStderrContains("'invoices' continues above", "--yes");
        List<String> lines = shell.runWithInput(
                        "cluster recover --url " + shop.getUrl(0) + " --next-id tickets=50 --yes\n"
                                + "id next invoices\nid next tickets\ncluster recover --from saved.json\ncluster check\nid record\n")
                .assertExitCode(0)
                .out()
                .lines()
                .toList();

        assertThat(lines.get(0)).startsWith("Recovered 2 shards, 3 tables and 2 ID sequences");
        assertThat(lines.subList(1, 3)).containsExactly("10000000000001", "50");
        assertThat(lines.get(3)).contains("nothing to recover");
        assertThat(shop.readTopology().getShards()).isEqualTo(shards);
    }

    @Test
    @Tag("long")
    void changesHomeShardAndClusterCheckReportsSchemaDrift() {
        List<String> orders = shop.readOrdersAndAssertOwnership();
        shop.getServer(0).execute(shop.database, "CREATE TABLE settings (id INT PRIMARY KEY) SELECT 7 AS id");

        shell.runWithInput("""
                        shard set-url s1 %s?sslMode=REQUIRED
                        rebalance plan --by bytes --out plan.json
                        rebalance apply --plan plan.json --yes
                        rebalance cleanup --yes
                        shard set-home s1 --budget 10s --yes
                        shard set-home s1
                        cluster check
                        """.formatted(shop.getUrl(1))).assertExitCode(0);

        assertThat(shop.readOrdersAndAssertOwnership()).isEqualTo(orders);
        assertThat(shop.queryColumn(1, "SELECT id FROM settings")).containsExactly("7");
        shop.getServer(0).execute(shop.database, "ALTER TABLE orders ADD extra INT");
        shell.run("cluster check").assertExitCode(1).assertStderrContains("only it has the column extra");
    }
}

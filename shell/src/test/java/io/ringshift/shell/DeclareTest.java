package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.shell.ShellProcessFixture.Result;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DeclareTest {
    private ShellProcessFixture shell;
    private ShopDatabaseFixture shop;

    @BeforeEach
    void loadShop(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
        shop = new ShopDatabaseFixture(shell);
    }

    @Test
    void listsRegisteredShardsAndTables() {
        shop.initializeCluster(2);

        Result ring = shell.run("ring show --json").assertExitCode(0);
        assertThat(ring.parseJson())
                .containsEntry("epoch", (int) shop.readTopology().getEpoch());
        assertThat(ring.getJsonList("shards"))
                .extracting("name", "weight", "slots")
                .containsExactly(tuple("s0", 1, 16_384), tuple("s1", 1, 0));
        assertThat(shell.run("ring locate -7 --json").parseJson())
                .containsEntry("slot", 10_323)
                .containsEntry("shard", "s0");
        shell.run("ring locate alice").assertExitCode(2).assertStderrContains("not an integer");
        assertThat(shell.runWithInput("ring show\nshard weight s1 3\nshard list\ntable list\ncluster check\n")
                        .assertExitCode(0)
                        .out())
                .contains("[" + "A".repeat(64) + "]", "user_id (integer)", "(broadcast)", "ok    Shard s1")
                .containsPattern("s1 +3 +0 ");

        shell.runWithInput("shard remove s1\nshard remove s1\ntable remove orders\ntable remove orders\n")
                .assertExitCode(0);
        assertThat(shop.readTopology().getShards()).extracting("name").containsExactly("s0");
        assertThat(shop.readTopology().getRingTables())
                .filteredOn(table -> !table.isInternal())
                .extracting("name")
                .containsExactly("countries", "customers");
    }

    @Test
    void reportsPhysicalNameOfSwappedTable() {
        shop.initializeCluster(1);
        try (RingStore store = RingStore.connect(SharedServers.zooKeeper().connectString(), shell.cluster)) {
            store.update(current -> current.next(draft -> draft.swapNames("orders", "customers")));
        }

        assertThat(shell.run("table list").assertExitCode(0).out())
                .containsPattern("(?m)^orders .*stored as customers");
        assertThat(shell.run("table remove orders").assertExitCode(0).out())
                .contains("its name is customers, not orders");
    }

    @Test
    void aPasswordFileIsStoredByItsAbsolutePath() {
        Path file = shell.writeFile("secret", shell.environment.remove("RINGSHIFT_PASSWORD") + "\r\n");

        shell.runWithInput("cluster init\nshard add s0 --url " + shop.getUrl(0) + " --password-file secret\n")
                .assertExitCode(0);

        assertThat(Path.of(shop.readTopology().getHomeShard().passwordFile()))
                .isAbsolute()
                .hasSameBinaryContentAs(file);
    }

    @Test
    void rewritingTriggersRequiresConfirmation() {
        shop.getServer(0)
                .execute(
                        shop.database,
                        "CREATE TRIGGER tip BEFORE INSERT ON orders FOR EACH ROW SET NEW.total = NEW.total + 1");
        String bodies = "SELECT action_statement FROM information_schema.triggers WHERE trigger_schema = DATABASE()";
        shell.runWithInput("cluster init\nshard add s0 --url " + shop.getUrl(0)
                        + "\ntable add customers --key id --guard-triggers\n")
                .assertExitCode(0);

        assertThat(shell.run("table check orders --key user_id")
                        .assertExitCode(4)
                        .out())
                .contains("tip", "--guard-triggers");
        shell.runWithInput("y\n", "table", "add", "orders", "--key", "user_id", "--guard-triggers")
                .assertExitCode(4)
                .assertStderrContains("tip", "--yes");
        assertThat(shop.queryColumn(0, bodies)).containsExactly("SET NEW.total = NEW.total + 1");

        shell.run("table add orders --key user_id --guard-triggers --yes").assertExitCode(0);
        assertThat(shop.queryColumn(0, bodies)).singleElement().asString().contains("@ringshift_mover");
        shell.run("table add orders --key user_id --guard-triggers").assertExitCode(0);
    }
}

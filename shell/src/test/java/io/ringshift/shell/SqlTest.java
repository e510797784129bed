package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SqlTest {
    @Test
    @Tag("long")
    void runsAndExplainsStatementsAcrossShards(@TempDir Path directory) {
        ShellProcessFixture shell = new ShellProcessFixture(directory);
        ShopDatabaseFixture shop = new ShopDatabaseFixture(shell).initializeCluster(2);
        shell.runWithInput("rebalance apply --yes\n").assertExitCode(0);

        String out = shell.runWithInput("""
                        sql "INSERT INTO orders (user_id, total) VALUES (42, 777.5)" --json
                        sql "SELECT COUNT(*) AS n, MAX(total) FROM orders" --json
                        sql "SELECT name, NULL AS nothing, x'00ff' AS bytes, 'é' FROM customers WHERE id = 42" --json
                        explain "SELECT * FROM orders WHERE user_id = 42" --json
                        sql "SELECT CONCAT('a', CHAR(27 USING ascii)) AS escape"
                        """).assertExitCode(0).out();

        assertThat(out.lines())
                .containsExactly(
                        "{\"updated\":1}",
                        "{\"columns\":[\"n\",\"MAX(total)\"],\"rows\":[[\"10001\",\"777.50\"]]}",
                        "{\"columns\":[\"name\",\"nothing\",\"bytes\",\"\\u00E9\"],\"rows\":[[\"Customer 42\",null,\"0x00ff\",\"\\u00E9\"]]}",
                        "{\"slots\":1,\"fingerprint\":\"c72849160741801e\",\"shards\":[{\"shard\":\"s1\",\"sql\":\"SELECT * FROM orders WHERE user_id = 42\"}]}",
                        "escape",
                        "a\\x1b");
        assertThat(shop.queryColumn(1, "SELECT user_id FROM orders WHERE total = 777.5"))
                .containsExactly("42");
        shell.runWithInput("sql 'LOCK INSTANCE FOR BACKUP'\n").assertExitCode(4).assertStderrContains("LOCK");
        shell.runWithInput("sql 'SELECT nothing FROM orders'\n")
                .assertExitCode(1)
                .assertStderrContains("Unknown column");

        String count = "sql 'SELECT COUNT(*) FROM orders WHERE total > 5'\n";
        assertThat(shell.runWithInput("rule block \"select count(*) from orders where total > 4711\"\nrule list\n")
                        .assertExitCode(0)
                        .out())
                .contains("blocked", "select count (*) from orders where total > ?")
                .doesNotContain("4711");
        shell.runWithInput(count).assertExitCode(4).assertStderrContains("blocked");
        String id = shop.readTopology().getRules().keySet().iterator().next();
        shell.runWithInput("rule throttle " + id + " --per-second 5\n" + count + "rule remove " + id + "\n")
                .assertExitCode(0);
        assertThat(shop.readTopology().getRules()).isEmpty();
        shell.runWithInput("replica add s0 --url " + shop.getUrl(1) + "\n")
                .assertExitCode(4)
                .assertStderrContains("gtid_mode");
        shell.runWithInput("rebalance shadow --percent 5\n").assertExitCode(4).assertStderrContains("apply --hold");
    }

    @Test
    @Tag("long")
    void registersAlreadyShardedTables(@TempDir Path directory) {
        ShellProcessFixture shell = new ShellProcessFixture(directory);
        ShopDatabaseFixture shop = new ShopDatabaseFixture(shell);
        StringBuilder lines = new StringBuilder("cluster init\n");
        for (int i = 0; i < 3; i++) {
            shop.getServer(0)
                    .execute(shop.database, "CREATE TABLE notes_0" + i + " (k INT PRIMARY KEY) SELECT " + i + " k");
            lines.append("shard add n" + i + " --url " + shop.getUrl(0) + " --suffix _0" + i + "\n");
        }
        shell.runWithInput(lines + "table add notes --key k --modulo n0,n1,n2\ncluster check\nverify\n")
                .assertExitCode(0);

        assertThat(shell.runWithInput("""
        sql "INSERT INTO notes VALUES (5)" --json
        sql "SELECT SUM(k) s FROM notes JOIN customers c ON c.id = k" --json
        ring locate 5 --table notes --json
        """).assertExitCode(0).out().lines())
                .containsExactly(
                        "{\"updated\":1}",
                        "{\"columns\":[\"s\"],\"rows\":[[\"8\"]]}",
                        "{\"slot\":null,\"shard\":\"n2\"}");
        assertThat(shop.queryColumn(0, "SELECT k FROM notes_02")).containsExactly("2", "5");
        shop.getServer(0).execute(shop.database, "INSERT INTO notes_01 VALUES (9)");
        assertThat(shell.runWithInput("verify notes --json\n").assertExitCode(3).out())
                .contains("misplaced", "n1");
        shell.runWithInput("table remove notes\n").assertExitCode(4).assertStderrContains("--yes");
        shell.runWithInput("shard remove n1 --yes\n").assertExitCode(4).assertStderrContains("fixed layout");
        shell.runWithInput("table add notes --key k --range n0,n1\n")
                .assertExitCode(2)
                .assertStderrContains("integer bound");
    }
}

package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.ringshift.shell.ShellProcessFixture.Result;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class IdsTest {
    private ShellProcessFixture shell;

    @BeforeEach
    void createShell(@TempDir Path directory) {
        shell = new ShellProcessFixture(directory);
        shell.run("id trust-zookeeper --yes").assertExitCode(0);
    }

    @SuppressWarnings("unchecked")
    private static <T> List<T> getListField(Map<String, Object> document, String field) {
        return (List<T>) document.get(field);
    }

    @Test
    void everyTypeIsCreatedIssuedAdvancedAndListed() {
        Result result = shell.runWithInput("""
                id create s --type slotted
                id create f --type snowflake --lease 1m
                id create d --type dated
                id next s --key 42 --count 2
                id advance s 1000000
                id next s --slot 5
                id advance f 4611686018427387904
                id next f --count 5000
                id next d --key Alice@Example.com --business 7
                id decode 30721 --tag s
                id list
                id next s
                """, "--json");

        result.assertExitCode(2).assertStderrContains("Pass --key");
        List<Map<String, Object>> documents = result.parseJsonDocuments();
        assertThat(getListField(documents.get(3), "ids")).containsExactly("30721", "47105");
        assertThat(getListField(documents.get(5), "ids")).containsExactly(String.valueOf(62 * 16_384 + 5));
        assertThat(IdsTest.<String>getListField(documents.get(7), "ids"))
                .hasSize(5000)
                .startsWith("4611686018427387904")
                .isSorted()
                .doesNotHaveDuplicates();
        assertThat(IdsTest.<String>getListField(documents.get(8), "ids").get(0)).matches("20\\d{15}070160200000000");
        assertThat(documents.get(9)).containsEntry("slot", 14_337).containsEntry("sequence", "1");
        assertThat(getListField(documents.get(10), "tags"))
                .extracting("tag", "type", "reserved", "leaseMillis", "floor")
                .containsExactly(
                        tuple("d", "dated", null, 300_000, null),
                        tuple("f", "snowflake", null, 60_000, "2059-11-04T19:53:47.776Z"),
                        tuple("s", "slotted", String.valueOf(63 * 16_384 - 1), null, null));
    }

    @Test
    void decodingNeedsNoZooKeeper() {
        shell.environment.remove("RINGSHIFT_ZK");
        Result result = shell.runWithInput("""
                id decode 20280229230405000070008900120345
                id decode 4194308097 --type snowflake
                id decode 20270229230405000070008900120345
                """);

        assertThat(result.assertExitCode(2)
                        .assertStderrContains("not a valid timestamp")
                        .out())
                .isEqualTo("""
                type      dated
                time      2028-02-29T23:04:05.000Z
                worker    12
                sequence  345
                business  7
                slot      89
                type      snowflake
                time      2025-01-01T00:00:01.000Z
                worker    1
                sequence  1
                """);
    }

    @Test
    @Tag("long")
    void aSlottedIdDecodesToTheShardOfItsKey() {
        new ShopDatabaseFixture(shell).initializeCluster(2);
        shell.runWithInput("rebalance apply --yes\nid create s --type slotted\nid create f --type snowflake\n")
                .assertExitCode(0);
        Set<Object> shards = new HashSet<>();
        for (String key : List.of("42", "-7", "1")) {
            String id = shell.run("id next s --table orders --key " + key)
                    .assertExitCode(0)
                    .out()
                    .strip();
            Map<String, Object> located =
                    shell.run("ring locate " + key + " --table orders --json").parseJson();
            assertThat(shell.run("id decode " + id + " --tag s --json").parseJson())
                    .containsEntry("slot", located.get("slot"))
                    .containsEntry("shard", located.get("shard"));
            shards.add(located.get("shard"));
        }
        assertThat(shards).hasSize(2);
        shell.run("id next s --table orders --key abc").assertExitCode(2).assertStderrContains("not an integer");
        shell.run("id next f --slot 1").assertExitCode(2).assertStderrContains("--slot does not apply to");
    }
}

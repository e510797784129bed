package io.ringshift.migrator.preflight;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.Shard;
import io.ringshift.sandbox.MysqlServer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** MySQL's sample database, as it is. Its scripts fix its name, so it gets a server of its own. */
class SakilaChecksTest {
    private static final Path SAKILA = Path.of(System.getProperty("ringshift.data", "../../shared/data"), "sakila");

    @Test
    void sakilaPassesPreflightAndSchemaIsCopied() {
        assumeTrue(Files.isDirectory(SAKILA), "Sakila is not in ../shared/data/sakila");
        try (MysqlServer server = MysqlServer.start("--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0");
                PreflightFixture fixture = new PreflightFixture()) {
            server.source(SAKILA.resolve("schema.sql"));
            server.source(SAKILA.resolve("data.sql"));
            Shard home = fixture.store
                    .update(current -> current.next(
                            draft -> draft.put(current.getHomeShard().withUrl(server.url("sakila")))))
                    .getHomeShard();
            fixture.addShard("s1");

            assertThat(fixture.tables.check("rental", "customer_id").toString())
                    .contains(
                            "trigger rental_date",
                            "references inventory",
                            "view sales_by_store",
                            "routine get_customer_balance");
            fixture.shardBy("customer_id", "customer", "rental", "payment");
            fixture.assertPreflightRejected()
                    .contains("references address", "references store", "references staff", "references inventory");
            Stream.of("address", "store", "staff", "inventory").forEach(fixture.tables::addBroadcast);
            fixture.runPreflight();

            fixture.copyTablesTo("s1");
            fixture.runPreflight();
            Shard target = fixture.store.read().getShard("s1");
            for (String table : List.of("customer", "rental", "payment")) {
                assertThat(readDefinition(fixture, target, table)).isEqualTo(readDefinition(fixture, home, table));
            }
            assertThat(fixture.fleet.call(target, TriggerDefinition::readAll))
                    .hasSize(3)
                    .isSubsetOf(fixture.fleet.call(home, TriggerDefinition::readAll));

            fixture.executeSql("s0", "UPDATE payment SET rental_id = 1 WHERE payment_id = 9");
            fixture.assertPreflightRejected().contains("payment_id=9", "fk_payment_rental");
        }
    }

    private static String readDefinition(PreflightFixture fixture, Shard shard, String table) {
        return fixture.fleet
                .call(shard, session -> session.queryFirst("SHOW CREATE TABLE " + table, row -> row.getString(2)))
                .orElseThrow()
                .replaceFirst(" AUTO_INCREMENT=\\d+", "");
    }
}

package io.ringshift.admin.schema;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.SingleShardFixture;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import java.util.List;
import org.junit.jupiter.api.Test;

class FloatDefaultsTest {
    @Test
    void copyOfATableHasTheExactDefaults() {
        try (SingleShardFixture site = SingleShardFixture.createWithHomeShard()) {
            site.executeSql(
                    "CREATE TABLE t (k INT PRIMARY KEY, a FLOAT NOT NULL DEFAULT 1.2345678, b FLOAT DEFAULT 16777215,"
                            + " c FLOAT DEFAULT -1.2345678e-20, d FLOAT(7, 2) DEFAULT 1.5, e FLOAT, KEY (a))",
                    "INSERT INTO t (k) VALUES (1)");
            TableRule rule = site.tables.add("t", "k", false, List.of()).getTable("t");
            Shard target = site.createEmptyShard("s1");
            TableSchemaCopier ddl =
                    site.fleet.call(site.home, session -> TableSchemaCopier.read(session, site.home, rule));

            site.fleet.run(target, session -> {
                ddl.createForLoading(session, target);
                ddl.addDeferredObjects(session, target);
                ddl.requireMatch(session, target);
                session.update("INSERT INTO t (k) VALUES (1)");
            });

            String values = "SELECT CONCAT_WS(' ', a * 1e0, b * 1e0, c * 1e0, d, e) FROM t";
            assertThat(site.queryColumn(target, values)).isEqualTo(site.queryColumn(site.home, values));
        }
    }
}

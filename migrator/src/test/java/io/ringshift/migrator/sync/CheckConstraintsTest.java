package io.ringshift.migrator.sync;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.migrator.sync.SyncFixture.Db;
import org.junit.jupiter.api.Test;

class CheckConstraintsTest {
    private static final String READ_NAMES = "SELECT constraint_name FROM information_schema.table_constraints"
            + " WHERE constraint_schema = DATABASE() AND constraint_type = 'CHECK' AND table_name = ";

    @Test
    void createdTablesKeepTheNamesUnlessTheyAreTaken() {
        try (SyncFixture bed = new SyncFixture()) {
            Db source = bed.createDatabase(
                    "from",
                    "CREATE TABLE t (id INT PRIMARY KEY, CONSTRAINT positive CHECK (id > 0), CHECK (id <> 5), CHECK (id <> 6))",
                    "ALTER TABLE t DROP CHECK t_chk_1");
            Db target = bed.referenceDatabase("to");
            bed.createJob(source.getUrl(), target.getUrl(), "- source: t\n- {source: t, target: u}");
            bed.catchUp();

            assertThat(target.queryRows(READ_NAMES + "'t'")).containsExactly("positive", "t_chk_2");
            assertThat(String.join(" ", target.queryRows(READ_NAMES + "'u'")))
                    .matches("positive_\\p{XDigit}{8} u_chk_2");
        }
    }
}

package io.ringshift.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.router.DifferentialFixture;
import java.io.IOException;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Applications on ORMs, which manage their own schema. Each program has three steps:
 *
 * <ol>
 *   <li>{@code create} creates the tables {@code notes} and {@code remarks}, which the test then registers as sharded.
 *   <li>{@code work} runs the workload of {@link ClientFixture#assertNotesStored}, and adds a remark to 12 notes.
 *   <li>{@code alter} adds the indexed column {@code notes.channel}, widens {@code notes.title}, renames {@code remarks.body},
 *       and prints the schema as the framework reads it.
 * </ol>
 */
@Tag("long")
class FrameworkClientsTest {
    @AutoClose
    private final ClientFixture fixture = new ClientFixture();

    @Test
    void runsDjango() throws Exception {
        List<String> schema = runSteps(ClientProgram.ofDjango());

        assertThat(schema).contains("  Applying journal.0002_channel... OK", "class Remarks(models.Model):");
    }

    @ParameterizedTest
    @ValueSource(strings = {"text", "prepared"})
    void runsActiveRecord(String protocol) throws Exception {
        List<String> schema = runSteps(ClientProgram.ofActiveRecord().withArguments(protocol));

        assertThat(schema).contains("locked 1", "  add_foreign_key \"remarks\", \"notes\"");
    }

    @Test
    void runsSequelize() throws Exception {
        fixture.cachePassword();
        List<String> schema = runSteps(ClientProgram.installNodeClient("sequelize_client.js"));

        assertThat(schema).contains("[[\"note_id\",\"notes\"]]");
    }

    /** Returns the output of the last step. */
    private List<String> runSteps(ClientProgram program) throws IOException, SQLException {
        fixture.runOnBoth(program.withArguments("create"));
        try (AdminConnectionPool pool = DifferentialFixture.createAdminPool()) {
            for (String table : List.of("notes", "remarks")) {
                new TableAdmin(fixture.cluster.store, pool).add(table, "user_id", false, List.of());
            }
        }

        fixture.assertNotesStored(fixture.runOnBoth(program.withArguments("work")));

        List<String> schema = fixture.runOnBoth(program.withArguments("alter"));
        fixture.assertShardsMatchReference(
                "SELECT r.user_id, r.content, n.title, n.channel FROM remarks%s r JOIN notes%s n ON n.id = r.note_id");
        assertThat(fixture.queryShards(
                        "SELECT GROUP_CONCAT(column_name, ' ', column_type, ' ', column_key ORDER BY column_name)"
                                + " FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'notes%s'"
                                + " AND column_name IN ('channel', 'title')"))
                .hasSize(3)
                .containsOnly("channel varchar(10) MUL,title varchar(80) ");
        assertThat(fixture.cluster.queryShards(
                        "SELECT referenced_table_name FROM information_schema.referential_constraints"
                                + " WHERE constraint_schema = DATABASE() AND table_name = 'remarks%s'"))
                .containsExactly("s0|notes", "s1|notes", "s2|notes_b");
        return schema;
    }
}

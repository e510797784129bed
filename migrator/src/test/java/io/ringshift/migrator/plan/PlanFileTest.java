package io.ringshift.migrator.plan;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.migrator.preflight.PreflightFixture;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.Topology;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PlanFileTest {
    private static final RebalancePlan PLAN = new RebalancePlan(
            "cluster",
            List.of(
                    Shard.of("s0", "mysql://a@db0/shöp", 1).withSlots(SlotSet.ALL),
                    Shard.of("s1", RebalancePlan.NO_URL, 1)),
            List.of("t (broadcast)"),
            List.of(new RebalancePlan.Step(
                    new SlotMove("s0", "s1", SlotSet.range(8192, 16_383)), 5_000_000_000L, 7, 1)),
            true,
            Map.of("s0", 14L, "s1", 0L));

    private Path file;

    @BeforeEach
    void writePlanFile(@TempDir Path directory) {
        file = directory.resolve("plan.json");
        PlanFile.write(file, PLAN);
    }

    private void editFile(UnaryOperator<String> change) throws IOException {
        Files.writeString(file, change.apply(Files.readString(file)));
    }

    @Test
    void roundTripsDespiteBomAndWhitespaceChanges() throws IOException {
        assertThat(PlanFile.read(file)).isEqualTo(PLAN);

        editFile(text -> "\uFEFF\r\n" + text.replace("\n", "\r\n\t"));

        assertThat(PlanFile.read(file)).isEqualTo(PLAN);
    }

    @Test
    void rejectsModifiedContentAndNewerFormat() throws IOException {
        editFile(text -> text.replace("8192-", "8000-"));
        PreflightFixture.assertError(RingshiftException.Kind.REFUSED, () -> PlanFile.read(file))
                .contains("was changed", "rebalance plan");

        editFile(text -> text.replaceFirst("1", "2"));
        PreflightFixture.assertError(RingshiftException.Kind.REFUSED, () -> PlanFile.read(file))
                .contains("format 2", "Upgrade");
    }

    @Test
    void reportsCorruptOrNonPlanFile() throws IOException {
        String validJson = Files.readString(file);
        for (String text : List.of(
                "",
                "null",
                "[]",
                "\0\1",
                "shard add s1",
                "{\"format\": 1}",
                "[".repeat(100_000),
                " ".repeat(9 << 20),
                validJson.substring(0, validJson.length() / 2),
                validJson.replace("16383", "99999"),
                validJson.replace("\"s1\"", "\"s 1\""),
                Topology.initial().toJson())) {
            editFile(unused -> text);

            PreflightFixture.assertError(RingshiftException.Kind.USAGE, () -> PlanFile.read(file))
                    .contains(file.toString(), "rebalance plan")
                    .hasLineCount(1);
        }
    }

    @Test
    void reportsUnusablePath() {
        PreflightFixture.assertError(RingshiftException.Kind.USAGE, () -> PlanFile.read(file.resolveSibling("absent")))
                .contains("does not exist");
        PreflightFixture.assertError(RingshiftException.Kind.USAGE, () -> PlanFile.read(file.getParent()))
                .contains("cannot be read");
        PreflightFixture.assertError(RingshiftException.Kind.USAGE, () -> PlanFile.write(file.resolve("below"), PLAN))
                .contains("cannot be written");
    }
}

package io.ringshift.migrator.plan;

import io.ringshift.ring.ChecksummedJsonFile;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.VersionedJson;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** A plan as JSON, with a checksum over its content, so that what is applied is what was shown. */
public final class PlanFile {
    private static final ChecksummedJsonFile<RebalancePlan> FILE = new ChecksummedJsonFile<>(
            "plan",
            1,
            "Create a new one with 'rebalance plan --out FILE'.",
            PlanFile::serializePlan,
            PlanFile::deserializePlan);

    private PlanFile() {}

    public static void write(Path file, RebalancePlan plan) {
        FILE.write(file, plan);
    }

    public static RebalancePlan read(Path file) {
        return FILE.read(file);
    }

    private static void serializePlan(RebalancePlan plan, VersionedJson document) {
        document.put("cluster", plan.clusterId())
                .put("whatIf", plan.whatIf())
                .put(
                        "shards",
                        plan.shards().stream()
                                .map(shard -> new VersionedJson()
                                        .put("name", shard.name())
                                        .put("url", shard.url())
                                        .put("weight", shard.weight())
                                        .put("suffix", shard.suffix())
                                        .put("slots", shard.slots().toString())
                                        .put("bytes", plan.bytes().get(shard.name())))
                                .toList())
                .put("tables", plan.tables())
                .put(
                        "moves",
                        plan.steps().stream()
                                .map(step -> step.move()
                                        .toDocument()
                                        .put("rows", step.rows())
                                        .put("bytes", step.bytes())
                                        .put("seconds", step.seconds()))
                                .toList());
    }

    private static RebalancePlan deserializePlan(VersionedJson document) {
        Map<String, Long> bytes = new HashMap<>();
        for (VersionedJson shard : document.getList("shards", each -> each)) {
            if (shard.has("bytes")) {
                bytes.put(shard.getString("name"), shard.getLong("bytes"));
            }
        }
        return new RebalancePlan(
                document.getString("cluster"),
                document.getList(
                        "shards",
                        shard -> new Shard(
                                shard.getString("name"),
                                shard.getString("url"),
                                (int) shard.getLong("weight"),
                                shard.getString("suffix"),
                                null,
                                null,
                                SlotSet.parse(shard.getString("slots")))),
                document.getStringList("tables"),
                document.getList(
                        "moves",
                        move -> new RebalancePlan.Step(
                                SlotMove.from(move),
                                move.getLong("rows"),
                                move.getLong("bytes"),
                                move.getLong("seconds"))),
                document.getBoolean("whatIf"),
                bytes);
    }
}

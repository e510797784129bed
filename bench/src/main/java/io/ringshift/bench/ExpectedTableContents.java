package io.ringshift.bench;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Expected contents of each target: the definition, row count and checksum of each table. */
final class ExpectedTableContents {
    private final BenchEnvironment environment;
    private final Map<List<String>, String> expected = new LinkedHashMap<>();

    /** Reads the shards that owned slots before the rebalance, as they are now. */
    ExpectedTableContents(BenchEnvironment environment, Map<String, SlotSet> slotsByTarget) {
        this.environment = environment;
        for (BenchServer target : environment.getTargets()) {
            SlotSet slots =
                    slotsByTarget.getOrDefault(target.name(), SlotSet.NONE).plus(environment.getInitialSlots(target));
            for (SyntheticTable table : environment.getTables()) {
                List<List<Long>> parts = environment.getServers().stream()
                        .filter(owner -> environment.getInitialSlots(owner).intersects(slots))
                        .map(owner -> queryCountAndChecksum(
                                owner, table, buildSlotPredicate(slots.intersect(environment.getInitialSlots(owner)))))
                        .toList();
                expected.put(
                        List.of(target.name(), table.name()), describeTable(environment.getSource(), table, parts));
            }
        }
    }

    /** Returns a SQL predicate that selects the rows of {@code slots}, using the documented hash formula. */
    static String buildSlotPredicate(SlotSet slots) {
        return slots.equals(SlotSet.ALL)
                ? "TRUE"
                : slots.buildContainsSql("(CRC32(" + SyntheticTable.KEY + ") * 2654435761 % 4294967296) DIV 262144");
    }

    /** Fails unless each target holds its rows and no others. */
    void verifyTargets(String copier) {
        environment.getTargets().forEach(target -> verifyServer(target, target, copier));
    }

    /** Fails unless {@code server} has the contents expected of {@code target}. */
    void verifyServer(BenchServer server, BenchServer target, String copier) {
        for (SyntheticTable table : environment.getTables()) {
            String expectedDescription = expected.get(List.of(target.name(), table.name()));
            String actualDescription =
                    describeTable(server, table, List.of(queryCountAndChecksum(server, table, "TRUE")));
            if (!actualDescription.equals(expectedDescription)) {
                throw RingshiftException.failed(
                        ErrorCode.VERIFICATION_FAILED,
                        "After " + copier + ", " + table.name() + " on " + server.name() + " is\n" + actualDescription
                                + "\nbut expected\n" + expectedDescription);
            }
        }
    }

    private static String describeTable(BenchServer schemaSource, SyntheticTable table, List<List<Long>> parts) {
        return schemaSource
                        .connection()
                        .queryFirst("SHOW CREATE TABLE " + table.name(), row -> row.getString(2))
                        .orElseThrow()
                        .replaceFirst(" AUTO_INCREMENT=\\d+", "")
                + " with " + parts.stream().mapToLong(part -> part.get(0)).sum() + " rows, checksum "
                + parts.stream().mapToLong(part -> part.get(1)).sum();
    }

    private static List<Long> queryCountAndChecksum(BenchServer server, SyntheticTable table, String condition) {
        AdminConnection connection = server.connection();
        String checksum = connection
                .queryList("SHOW COLUMNS FROM " + table.name(), row -> "IFNULL(CRC32(" + row.getString(1) + "), -1)")
                .stream()
                .collect(Collectors.joining(", ", "SUM(CRC32(CONCAT_WS(',', ", ")))"));
        return connection
                .queryFirst(
                        "SELECT COUNT(*), " + checksum + " FROM " + table.name() + " WHERE " + condition,
                        row -> List.of(row.getLong(1), row.getLong(2)))
                .orElseThrow();
    }
}

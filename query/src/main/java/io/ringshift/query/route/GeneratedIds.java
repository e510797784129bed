package io.ringshift.query.route;

import io.ringshift.ring.TableRule;
import java.util.List;
import java.util.Set;

/**
 * A statement's {@code AUTO_INCREMENT} values, as far as they are known before execution.
 *
 * @param values each new row's ID if the driver fills the column; empty if the server reports them
 * @param firstGenerated the first ID that the application did not supply, or 0
 * @param generates whether the driver or the server generates the ID of any row
 * @param writesAllRows whether every row is written if the statement succeeds
 * @param explicit the IDs that the application supplied for a column that the driver fills
 */
public record GeneratedIds(
        List<Long> values, long firstGenerated, boolean generates, boolean writesAllRows, List<ExplicitId> explicit) {
    /** An ID that the application gave, and the slot of its row's shard key. */
    public record ExplicitId(TableRule table, long id, int slot) {}

    static final GeneratedIds NONE = new GeneratedIds(List.of(), 0, false, true, List.of());

    /** Whether the reply cannot show which of the driver's IDs now have a row. */
    public boolean maySkipGeneratedIds() {
        return generates && !writesAllRows && values.size() > 1;
    }

    /** Returns these IDs as those of a statement that has inserted only the generated IDs in {@code insertedIds}. */
    public GeneratedIds retainInserted(Set<Long> insertedIds) {
        List<Long> inserted = values.stream().filter(insertedIds::contains).toList();
        return new GeneratedIds(
                inserted, inserted.isEmpty() ? 0 : inserted.get(0), !inserted.isEmpty(), true, List.of());
    }

    static GeneratedIds fromServer(boolean generates, boolean writesAllRows) {
        return new GeneratedIds(List.of(), 0, generates, writesAllRows, List.of());
    }

    /**
     * Returns the ID for the reply to the statement. If all IDs were generated, clients derive each row's by counting from
     * this one, so it is 0 unless they are consecutive.
     */
    public long getReportedInsertId() {
        boolean isConsecutive = values.get(values.size() - 1) - firstGenerated == values.size() - 1;
        return isConsecutive || !explicit.isEmpty() ? firstGenerated : 0;
    }
}

package io.ringshift.query.route;

import io.ringshift.idgen.ColumnIds;
import io.ringshift.idgen.IdCeilingStore;
import io.ringshift.idgen.IdTags;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.TableRule;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Generates the {@code AUTO_INCREMENT} values of sharded tables. Each column's ID sequence is created on first use. */
public final class AutoIncrementGenerator implements AutoCloseable {
    private final IdTags tags;
    private final Map<TableRule, ColumnIds> columns = new ConcurrentHashMap<>();
    /** The columns for which each thread has generated IDs in its current statement. */
    private final Map<Thread, Set<ColumnIds>> inFlight = new ConcurrentHashMap<>();

    public AutoIncrementGenerator(RingStore store, IdCeilingStore ceilingStore) {
        this.tags = new IdTags(store, ceilingStore);
    }

    /** {@code key} is the row's shard key, or null if the generated ID will be the shard key. */
    long generateId(TableRule table, @Nullable ShardKeyValue key) {
        return getColumnForStatement(table)
                .generateId(
                        table.generatesSlotIds()
                                ? Objects.requireNonNull(key).scope().slot()
                                : 0);
    }

    /** See {@link ColumnIds#generateRange}. */
    OptionalLong generateRange(TableRule table, int count) {
        return getColumnForStatement(table).generateRange(count);
    }

    private ColumnIds getColumnForStatement(TableRule table) {
        ColumnIds column = getColumn(table);
        inFlight.computeIfAbsent(Thread.currentThread(), thread -> new HashSet<>(2))
                .add(column);
        return column;
    }

    /** Returns the lowest ID of {@code table} above all that any process has reserved, as far as its column's type allows. */
    public long readNextId(TableRule table) {
        AutoIncrementColumn column = Objects.requireNonNull(table.autoId());
        long highestReserved = tags.find(table.getIdTag())
                .map(tag -> tag.type().getHighestId(tag.reserved()))
                .orElse(0L);
        return Math.max(column.floor(), Math.min(highestReserved, column.limit() - 1) + 1);
    }

    public void skipPast(TableRule table, long id) {
        getColumn(table).skipPast(id);
    }

    public ColumnIds getColumn(TableRule table) {
        ColumnIds ids = columns.get(table);
        return ids != null ? ids : columns.computeIfAbsent(table, rule -> ColumnIds.open(tags, rule));
    }

    /** Records that this thread's statement or batch has ended, so that its generated IDs can be released. */
    public void endStatement() {
        Set<ColumnIds> used = inFlight.remove(Thread.currentThread());
        if (used != null) {
            used.forEach(ColumnIds::endStatement);
        }
    }

    @Override
    public void close() {
        columns.values().forEach(ColumnIds::close);
    }
}

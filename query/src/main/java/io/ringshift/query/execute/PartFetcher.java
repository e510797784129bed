package io.ringshift.query.execute;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import io.ringshift.query.memory.MemoryReservation;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Fetches the parts of a gathered query in their order, each by the keys that earlier parts have returned. It holds {@code
 * gatherMiB} of rows in memory, and spills once there are more, or earlier while other queries use the memory.
 */
final class PartFetcher {
    /** Bounds the rows that a shard sends after the query has been rejected. */
    private static final int MAX_ROWS = 20_000_000;

    /** The size limit of a query's rows, as a multiple of {@code gatherMiB}. */
    private static final int SPILL_FACTOR = 64;

    /** An upper estimate of the heap bytes that one character of keys needs for each shard that it is sent to. */
    private static final int HEAP_PER_KEY_CHARACTER = 16;

    /** The heap bytes that one character of rows needs: in its buffer, as a string, and in the final query's packet. */
    private static final int HEAP_PER_ROW_CHARACTER = 8;

    /** The same for a character of keys, for each shard. */
    private static final int RESERVED_HEAP_PER_KEY_CHARACTER = 3;

    private final StatementExecutor executor;
    private final PostProcessing.Gather gather;
    private final List<PostProcessing.Part> parts;
    private final SpilledRows spilled;
    private final long maxMemorySize;
    private final SchemaCatalog.ServerSettings server;
    private final ListMultimap<Integer, PostProcessing.KeyFilter> filtersBySource;
    private final Map<PostProcessing.KeyFilter, JoinKeys> keys = new HashMap<>();
    private final List<JsonTableBuffer> buffers = new ArrayList<>();

    private final MemoryReservation rowMemory;
    private final MemoryReservation keyMemory;
    private long fetchedSize;
    private SqlMode homeMode;

    /** Adds the statement's optimizer hints to a query, and a row limit, which as a hint costs no round trip. */
    @FunctionalInterface
    interface HintApplier {
        BoundStatement apply(ShardStatement query, long maxRows) throws QueryException;
    }

    PartFetcher(
            StatementExecutor executor,
            PostProcessing.Gather gather,
            SqlMode statementMode,
            SpilledRows spilled,
            MemoryReservation rowMemory,
            MemoryReservation keyMemory) {
        this.rowMemory = rowMemory;
        this.keyMemory = keyMemory;
        this.executor = executor;
        this.gather = gather;
        this.parts = gather.parts();
        this.spilled = spilled;
        this.homeMode = statementMode;
        this.maxMemorySize = executor.router.options.gatherMiB() * (1L << 20);
        this.server = executor.router.plans.getServerSettings();
        this.filtersBySource = Multimaps.index(
                parts.stream().flatMap(part -> part.keyFilters().stream()).toList(),
                PostProcessing.KeyFilter::sourceIndex);
    }

    /** Returns a derived table for each part that is not a key query. */
    List<ShardStatement> fetchTables(HintApplier hints) throws QueryException, IOException {
        for (int i = 0; i < parts.size(); i++) {
            // Without a snapshot, the final query could find rows whose keys the key query has not seen.
            if (!parts.get(i).isKeyQuery() || executor.transaction.hasRepeatableReads()) {
                fetchPart(
                        i,
                        addKeyConditions(
                                parts.get(i), hints.apply(parts.get(i).query(), getMaxRows(parts.get(i)) + 1)));
            }
        }
        List<ShardStatement> tables = new ArrayList<>();
        for (JsonTableBuffer buffer : buffers) {
            if (!spilled.isEmpty()) {
                buffer.spill(spilled);
            }
            tables.add(buffer.toDerivedTable());
        }
        return tables;
    }

    private BoundStatement addKeyConditions(PostProcessing.Part part, BoundStatement query)
            throws QueryException, IOException {
        List<ShardStatement> conditions = new ArrayList<>();
        for (PostProcessing.KeyFilter filter : part.keyFilters()) {
            JoinKeys found = keys.remove(filter);
            ShardStatement condition = found == null ? null : found.toCondition();
            if (condition != null) {
                conditions.add(condition);
            }
        }
        if (conditions.isEmpty() && !part.isFiltered() && !part.isKeyQuery()) {
            executor.router.client.reportWarning(
                    gather.original().getFingerprint().text(), part.formatWholeTableWarning());
        }
        return conditions.isEmpty()
                ? query
                : executor.router.plans.bind(new SqlRewriter(query)
                        .addCondition(ShardStatement.join(" AND ", conditions))
                        .build());
    }

    private static int getMaxRows(PostProcessing.Part part) {
        return part.isKeyQuery() && !part.isRestricted() ? JoinKeys.MAX_LITERAL_COUNT : MAX_ROWS;
    }

    private void fetchPart(int index, BoundStatement query) throws QueryException, IOException {
        PostProcessing.Part part = parts.get(index);
        int maxRows = getMaxRows(part);
        try (MergedResultStream rows = executor.openPartQuery(query, 0)) {
            List<JoinKeys> collected = createJoinKeys(index, rows.columns());
            JsonTableBuffer buffer =
                    part.isKeyQuery() ? null : new JsonTableBuffer(part.columns(), rows.columns(), server, homeMode);
            try {
                readRows(rows, maxRows, collected, buffer);
            } finally {
                // Closing reads the remaining rows, of which there may be any amount.
                rows.cancel();
            }
            if (buffer != null) {
                buffers.add(buffer);
                fetchedSize += buffer.getCharacterCount();
                homeMode = buffer.getSqlMode();
                if (fetchedSize > maxMemorySize || !spilled.isEmpty()) {
                    buffer.spill(spilled);
                }
            }
        }
    }

    private List<JoinKeys> createJoinKeys(int sourceIndex, List<ResultColumn> fields) throws IOException {
        int shardCount = executor.router.client.getTopology().getShards().size();
        long maxSize = Math.min(maxMemorySize, Runtime.getRuntime().maxMemory() / HEAP_PER_KEY_CHARACTER / shardCount);
        List<JoinKeys> created = new ArrayList<>();
        for (PostProcessing.KeyFilter filter : filtersBySource.get(sourceIndex)) {
            JoinKeys joinKeys =
                    new JoinKeys(filter, fields.get(filter.columnIndex()), server, maxSize / filtersBySource.size());
            keys.put(filter, joinKeys);
            created.add(joinKeys);
        }
        return created;
    }

    /** {@code buffer} is null for a key query. */
    private void readRows(
            MergedResultStream rows, int maxRows, List<JoinKeys> collected, @Nullable JsonTableBuffer buffer)
            throws QueryException, IOException {
        int rowCount = 0;
        int shardCount = executor.router.client.getTopology().getShards().size();
        for (byte[][] row = rows.nextRow(); row != null; row = rows.nextRow()) {
            for (JoinKeys joinKeys : collected) {
                joinKeys.addRow(row);
                long keyLength = joinKeys.getParameterLength() * filtersBySource.size();
                if (!keyMemory.tryHoldOptional(keyLength * RESERVED_HEAP_PER_KEY_CHARACTER * shardCount)) {
                    joinKeys.drop();
                }
            }
            rowCount++;
            if (buffer != null) {
                buffer.addRow(row);
                long size = fetchedSize + buffer.getCharacterCount();
                if (rowCount > maxRows || size > SPILL_FACTOR * maxMemorySize) {
                    throw createTooLargeError();
                } else if (mustSpill(size, buffer.getUnspilledCharacterCount())) {
                    buffer.spill(spilled);
                }
            } else if (rowCount > maxRows || collected.stream().allMatch(JoinKeys::isDropped)) {
                collected.forEach(JoinKeys::drop);
                return;
            }
        }
    }

    /** Whether the {@code unspilledSize} characters of the current part must leave memory, of {@code totalSize} so far. */
    private boolean mustSpill(long totalSize, int unspilledSize) {
        if (totalSize <= maxMemorySize && spilled.isEmpty()) {
            return !rowMemory.tryHoldOptional(totalSize * HEAP_PER_ROW_CHARACTER);
        }
        return unspilledSize >= SpilledRows.CHUNK_CHARACTERS
                || !rowMemory.tryHoldOptional((long) unspilledSize * HEAP_PER_ROW_CHARACTER);
    }

    /** Returns the statement's mode, relaxed for the dates that were fetched. */
    SqlMode getHomeMode() {
        return homeMode;
    }

    private UnsupportedStatementException createTooLargeError() {
        return new UnsupportedStatementException("The query combines rows of several shards, and needs more than "
                + MAX_ROWS
                + " rows of one table or " + ((SPILL_FACTOR * maxMemorySize) >> 20) + " MiB in total (" + SPILL_FACTOR
                + " times gatherMiB). Filter each table, join on the shard key, or raise gatherMiB in the URL.");
    }
}

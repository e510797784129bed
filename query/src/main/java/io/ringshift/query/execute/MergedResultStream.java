package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.collect.Comparators;
import com.google.common.math.LongMath;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.query.backend.BackendCursor;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.result.Rows;
import io.ringshift.query.result.Warning;
import io.ringshift.query.route.RouteResult;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.OptimizerHints;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.math.BigDecimal;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** Merges per-shard results into one stream: in the query's sort order, or else round-robin so that no shard stalls. */
final class MergedResultStream implements Rows.Streamed {

    /** The maximum row limit that Connector/J accepts. */
    private static final long MAX_ROW_LIMIT = 50_000_000;

    List<ResultColumn> columns;

    private final List<ShardResultStream> shardStreams;
    private final SortKeyComparator comparator;
    private final Queue<SortKeyComparator.KeyedRow> heads;
    private final PostProcessing.Reduction reduction;
    private SortKeyComparator.@Nullable KeyedRow previousRow;
    private long rowsToSkip;
    private long remainingRows;

    private MergedResultStream(List<ShardResultStream> shardStreams, PostProcessing.Merge merge, long limit)
            throws QueryException {
        this.shardStreams = shardStreams;
        this.reduction = merge.reduction();
        this.rowsToSkip = merge.offset();
        this.remainingRows = limit;
        List<ResultColumn> allColumns = shardStreams.get(0).cursor.getColumns();
        Comparator<Iterable<ResultColumn>> definitionOrder = Comparators.lexicographical(
                Comparator.comparing(ResultColumn::getCollationId).thenComparing(ResultColumn::getTableColumnLabel));
        for (ShardResultStream shard : shardStreams) {
            if (definitionOrder.compare(allColumns, shard.cursor.getColumns()) != 0) {
                throw new QueryException(
                        "The shards return different columns. Finish the schema change on all of them.");
            }
        }
        this.columns = allColumns.subList(0, allColumns.size() - merge.hiddenColumnCount());
        this.comparator = new SortKeyComparator(merge.order(), allColumns, columns.size());
        this.heads = merge.order().isEmpty() ? new ArrayDeque<>() : new PriorityQueue<>(comparator);
        for (ShardResultStream shard : shardStreams) {
            enqueueNextRow(shard, null);
        }
    }

    /** Sends the query to each shard of {@code route}. {@code maxRows} is 0 for no limit. */
    static MergedResultStream open(
            ShardConnections route,
            RouteResult routing,
            PostProcessing.Merge merge,
            long maxRows,
            StatementExecutor executor)
            throws QueryException {
        long maxRowsPerShard = maxRows == 0 ? 0 : LongMath.saturatedAdd(maxRows, merge.offset());
        String timestamp = merge.readsClock() && route.connections().size() > 1
                ? GatherExecutor.readVariable(executor, route.connections().get(0), "SELECT @@timestamp")
                : null;
        List<ShardResultStream> opened = new CopyOnWriteArrayList<>();
        try {
            long prefetchBytes =
                    executor.execution.getPrefetchBytes() / route.connections().size();
            // If sending does not wait for the reply, one thread keeps all shards busy.
            boolean usesThreads = BackendCursor.awaitsReplyOnOpen(executor.execution);
            List<ShardResultStream> shardStreams = ScatterExecutor.runOnShards(
                    route.connections(), usesThreads ? executor.router.threadPool : Runnable::run, shard -> {
                        ShardResultStream rows = ShardResultStream.send(
                                shard,
                                withTimestamp(routing.text().apply(shard), timestamp, executor),
                                executor.transaction,
                                executor.execution,
                                maxRowsPerShard > MAX_ROW_LIMIT ? 0 : maxRowsPerShard);
                        opened.add(rows);
                        return usesThreads ? rows.prefetch(prefetchBytes) : rows;
                    });
            if (!usesThreads) {
                Iterator<ShardResultStream> sent = shardStreams.iterator();
                ScatterExecutor.runOnShards(
                        route.connections(), Runnable::run, shard -> sent.next().prefetch(prefetchBytes));
            }
            return new MergedResultStream(
                    shardStreams, merge, maxRows == 0 ? merge.limit() : Math.min(maxRows, merge.limit()));
        } catch (QueryException | RuntimeException e) {
            opened.forEach(ShardResultStream::cancel);
            opened.forEach(ShardResultStream::close);
            throw e;
        }
    }

    /** Sends the statement's final {@code query} to one shard, under its row limit. */
    static MergedResultStream openOnShard(ShardConnection shard, ShardStatement query, StatementExecutor executor)
            throws QueryException {
        ExecutionContext execution = executor.execution;
        execution.beginFinalStatement(false);
        try {
            ShardResultStream rows = ShardResultStream.send(
                            shard, query, executor.transaction, execution, execution.limits.maxRows())
                    .prefetch(execution.getPrefetchBytes());
            return new MergedResultStream(List.of(rows), PostProcessing.CONCATENATE, Long.MAX_VALUE);
        } finally {
            execution.endFinalStatement();
        }
    }

    /** Sets the start time of {@code query}, unless {@code timestamp} is null or the query sets its own. */
    private static ShardStatement withTimestamp(
            ShardStatement query, @Nullable String timestamp, StatementExecutor executor) throws QueryException {
        if (timestamp == null) {
            return query;
        }
        BoundStatement statement = executor.router.plans.bind(query);
        OptimizerHints hints = OptimizerHints.read(statement.text());
        return hints.variables().containsKey("timestamp")
                ? query
                : hints.withVariable("timestamp", timestamp).applyTo(statement, List.of());
    }

    private void enqueueNextRow(ShardResultStream shard, SortKeyComparator.@Nullable KeyedRow previous)
            throws QueryException {
        byte[][] row = shard.nextRow();
        if (row != null) {
            SortKeyComparator.KeyedRow head = comparator.toKeyedRow(row, shard);
            if (previous != null && comparator.compare(previous, head) > 0) {
                throw new UnsupportedStatementException(
                        "A shard returned rows in an order that the driver cannot merge, for example"
                                + " because values are longer than max_sort_length. Sort by a shorter or"
                                + " simpler expression.");
            }
            heads.add(head);
        }
    }

    @Override
    public List<ResultColumn> columns() {
        return columns;
    }

    @Override
    public byte @Nullable [][] nextRow() throws QueryException {
        while (remainingRows > 0 && !heads.isEmpty()) {
            SortKeyComparator.KeyedRow head = heads.remove();
            enqueueNextRow(head.source(), head);
            if (reduction == PostProcessing.Reduction.DISTINCT) {
                if (previousRow != null && comparator.compare(previousRow, head) == 0) {
                    continue;
                }
                previousRow = head;
            }
            if (rowsToSkip == 0) {
                remainingRows--;
                return reduction == PostProcessing.Reduction.SUM ? addRemainingRows(head.row()) : head.row();
            }
            rowsToSkip--;
        }
        return null;
    }

    /** A shard's sum is NULL if it has no values. */
    private byte[][] addRemainingRows(byte[][] sums) {
        for (SortKeyComparator.KeyedRow other = heads.poll(); other != null; other = heads.poll()) {
            for (int i = 0; i < sums.length; i++) {
                byte[] addend = other.row()[i];
                if (addend != null) {
                    sums[i] = sums[i] == null
                            ? addend
                            : parseNumber(sums[i])
                                    .add(parseNumber(addend))
                                    .toPlainString()
                                    .getBytes(US_ASCII);
                }
            }
        }
        return sums;
    }

    private static BigDecimal parseNumber(byte[] value) {
        return new BigDecimal(new String(value, US_ASCII));
    }

    /** Replaces the column metadata that the application sees. */
    void setColumns(List<ResultColumn> newColumns) {
        columns = newColumns;
    }

    /** Stops the queries that are still sending rows. */
    void cancel() {
        shardStreams.forEach(ShardResultStream::cancel);
    }

    boolean isFullyRead() {
        return shardStreams.stream().allMatch(ShardResultStream::isFullyRead);
    }

    List<Warning> getWarnings() {
        return shardStreams.stream()
                .flatMap(shard -> shard.cursor.getWarnings().stream())
                .toList();
    }

    @Override
    public void close() {
        shardStreams.forEach(ShardResultStream::close);
    }
}

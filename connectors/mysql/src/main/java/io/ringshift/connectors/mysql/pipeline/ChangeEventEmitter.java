package io.ringshift.connectors.mysql.pipeline;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.Iterables;
import com.google.common.collect.Sets;
import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.connectors.mysql.binlog.BinlogEvent;
import io.ringshift.connectors.mysql.binlog.BinlogEventHandler;
import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.connectors.mysql.binlog.ForeignKeyCascade;
import io.ringshift.connectors.mysql.binlog.QueryEventClassifier;
import io.ringshift.connectors.mysql.binlog.RowImage;
import io.ringshift.connectors.mysql.binlog.TableMapEvent;
import io.ringshift.connectors.mysql.endpoint.ClusterEndpoint;
import io.ringshift.connectors.mysql.endpoint.FencedMysqlWriter;
import io.ringshift.connectors.mysql.transform.TempTableEvaluator;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.DdlHeader;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.replication.Row;
import io.ringshift.replication.SourceSchemaChangedException;
import io.ringshift.replication.job.ExpectedRename;
import io.ringshift.replication.job.SourceOffset;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.IdentityHashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Converts one server's binlog events to the change events of a job's mappings, and advances its offset. */
final class ChangeEventEmitter implements BinlogEventHandler {
    /** An image keeps its event in memory, and is then transformed into a row. */
    private static final int MEMORY_COPIES_PER_EVENT = 3;

    private static final int BYTES_PER_ROW = 300;

    private final SyncStreamCoordinator streams;
    private final SyncState state;
    private final Shard server;
    private final Map<String, List<TableRoute>> routes;
    private final Map<String, List<ForeignKeyCascade>> cascades;
    private final IdentityHashMap<TableRoute, TempTableEvaluator> evaluators = new IdentityHashMap<>();
    private final SchemaHistory history;
    private final LoggedNames names;
    private final List<LoggedChange> pending = new ArrayList<>();
    private final String historyHash;
    private BinlogOffset offset;
    private BinlogPosition boundary;
    private long bufferedBytes;
    private @Nullable Topology loggedTopology;

    /** Whether the open transaction is the job's own, made for the other direction. */
    private boolean isOwnTransaction;

    private volatile boolean closed;

    /** The layout epoch of the newest topology row read from the binlog. All earlier changes have been applied. */
    private volatile long reachedLayoutEpoch;

    private record LoggedChange(
            String table,
            @Nullable RowImage before,
            @Nullable RowImage after,
            BinlogPosition endPosition,
            long epochSecond) {}

    ChangeEventEmitter(SyncStreamCoordinator streams, StartOffsetResolver.StartState start) {
        this.streams = streams;
        this.state = streams.ownership.getState();
        this.server = start.offset().server();
        this.historyHash = start.offset().historyHash();
        this.offset = BinlogOffset.from(start.offset());
        this.boundary = offset.position();
        this.history = start.history();
        this.names = new LoggedNames(state, server);
        this.routes = start.routes().stream().collect(Collectors.groupingBy(TableRoute::table));
        this.cascades = start.cascades();
    }

    long getReachedLayoutEpoch() {
        return reachedLayoutEpoch;
    }

    @Override
    public Set<String> getTables() {
        return Sets.union(history.tables().keySet(), Set.copyOf(names.getMarkers()));
    }

    private List<Column> getColumns(String table) {
        return history.tables().getOrDefault(table, List.of());
    }

    @Override
    public void handleRowEvent(String table, TableMapEvent map, BinlogEvent event, long writer) {
        if (isOwnTransaction) {
            return;
        }
        bufferedBytes += (long) MEMORY_COPIES_PER_EVENT * event.size();
        map.readRows(event, getColumns(table), (before, after) -> {
            isOwnTransaction |= table.equals(FencedMysqlWriter.ORIGIN_TAG_TABLE)
                    && after != null
                    && Arrays.equals(after.getValue(0), state.getId().getBytes(UTF_8));
            if (table.equals(ShardTopologyTable.TABLE) && after != null) {
                handleTopologyRow(after);
            }
            if (before != null
                    && cascades.getOrDefault(table, List.of()).stream()
                            .anyMatch(cascade -> cascade.isTriggeredBy(before, after))) {
                state.requestFullRepair();
            }
            if (routes.containsKey(table)) {
                if ((before != null && !before.isComplete()) || (after != null && !after.isComplete())) {
                    throw new IllegalArgumentException("the row image is incomplete; binlog_row_image must be FULL, and"
                            + " binlog_row_value_options empty");
                }
                pending.add(new LoggedChange(table, before, after, event.getEndPosition(), event.getEpochSecond()));
                bufferedBytes += BYTES_PER_ROW;
            }
        });
    }

    /**
     * A shard stores a new layout epoch before any write to the slots that it gains, so their previous owner's changes
     * are applied first.
     */
    private void handleTopologyRow(RowImage row) {
        byte[] json = row.getValue(Iterables.indexOf(
                getColumns(ShardTopologyTable.TABLE), column -> column.name().equals("topology")));
        if (json != null
                && json.length > 0
                && Arrays.equals(row.getValue(0), server.name().getBytes(UTF_8))) {
            Topology topology = Topology.fromJson(new String(json, UTF_8));
            loggedTopology = topology;
            if (topology.getLayoutEpoch() > reachedLayoutEpoch) {
                flush(offset.advanceTo(boundary));
                reachedLayoutEpoch = topology.getLayoutEpoch();
                streams.waitForOtherStreams(this, topology.getLayoutEpoch());
            }
        }
    }

    @Override
    public boolean handleQueryEvent(BinlogEvent.Query query, BinlogPosition end) {
        SqlTokens tokens = SqlTokens.ofExecuted(query.sql(), Integer.MAX_VALUE);
        DdlHeader header = DdlHeader.of(tokens::get);
        if (header.is("RENAME", "TABLE")) {
            names.findRename(query.sql()).ifPresent(expected -> handleRename(expected, end));
        }
        boolean altersTable = header.is("ALTER", "TABLE");
        String database = header.database().isEmpty() ? query.database() : header.database();
        Optional<String> altered =
                altersTable && database.equalsIgnoreCase(ShardIdentityValidator.getDatabaseName(server))
                        ? getTables().stream()
                                .filter(header.table()::equalsIgnoreCase)
                                .min(Comparator.comparing(table -> !table.equals(header.table())))
                        : Optional.empty();
        if (ColumnChange.isHarmless(header, tokens)
                || (header.is("DROP", "TABLE") && !header.isTemporary() && isShardDrained())
                || (altersTable && altered.isEmpty() && tokens.indexOf("EXCHANGE") < 0)) {
            return true;
        }
        flush(offset.advanceTo(boundary));
        DatabaseSchema currentSchema = streams.source.call(server, connection -> {
            // The binlog shows a schema change a moment before a query does.
            JobMetadataTables.commitMarker(connection, server.name());
            return DatabaseSchema.read(connection);
        });
        Optional<ColumnChange> columnChange = altered.flatMap(table -> ColumnChange.of(
                table,
                tokens.slice(header.tableEnd(), tokens.size()),
                getColumns(table),
                currentSchema
                        .find(names.toCurrentName(table))
                        .map(TableDefinition::columns)
                        .orElse(List.of())));
        if (columnChange.isEmpty()
                || usesAnyColumn(columnChange.get().table(), columnChange.get().rewrittenColumns())) {
            failOrRequestRepair(streams.source.call(server, AdminConnection::getServerLabel) + " ran '"
                    + QueryEventClassifier.summarizeStatement(query.sql()) + "' at " + end
                    + ", and the binary log does not contain its effect on the job's rows.");
        } else if (usesAnyColumn(columnChange.get().table(), columnChange.get().columnsToVerify())) {
            state.requestFullRepair();
        }
        SchemaHistory next = columnChange
                .map(known -> history.withTable(known.table(), known.columns()))
                .orElseGet(() -> refreshHistory(query.sql(), currentSchema));
        state.putOffset(createOffset(end, next));
        throw new SourceSchemaChangedException();
    }

    private void failOrRequestRepair(String problem) {
        if (!streams.skipUnsupportedDdl) {
            throw RingshiftException.failed(ErrorCode.BINLOG_UNRECOVERABLE, problem)
                    .withResumeHint("If necessary, change the target or the job's select to match the source. Then"
                            + " 'sync repair " + state.getName()
                            + "' resumes after that statement, compares all rows and copies those that differ.");
        }
        state.requestFullRepair();
    }

    /** Stores {@code schema}, and returns the offset that resumes with it at {@code position}. */
    private SourceOffset createOffset(BinlogPosition position, SchemaHistory schema) {
        return new SourceOffset(
                server, offset.advanceTo(position).toDocument(), streams.ownership.saveHistory(schema.toJson()));
    }

    /** Restarts the stream after the statement of {@code expected}, or before it if the job has the old names. */
    private void handleRename(ExpectedRename expected, BinlogPosition end) {
        flush(offset.advanceTo(boundary));
        if (expected.applied()) {
            SourceOffset next =
                    createOffset(end, history.renameTables(expected.rename().getNewNames(server)));
            synchronized (this) {
                if (!closed) {
                    state.passRename(expected.rename(), next);
                }
            }
        }
        throw new SourceSchemaChangedException();
    }

    /** Whether it is a shard whose tables a rebalance drops, since it has lost all its rows. */
    private boolean isShardDrained() {
        return streams.source instanceof ClusterEndpoint cluster
                && Objects.requireNonNullElseGet(loggedTopology, cluster::readTopology).getServingShards().stream()
                        .noneMatch(shard -> shard.name().equals(server.name()));
    }

    private boolean usesAnyColumn(String table, List<String> columns) {
        return routes.getOrDefault(table, List.of()).stream()
                .map(route -> route.input().transform())
                .anyMatch(transform -> columns.stream()
                        .anyMatch(column -> transform.selectsAllColumns() || transform.usesColumn(column)));
    }

    private SchemaHistory refreshHistory(String sql, DatabaseSchema currentSchema) {
        SchemaHistory next = history;
        for (String table : getTables()) {
            if (SqlQuoting.containsIdentifier(sql, table)) {
                String currentName = names.toCurrentName(table);
                next = currentSchema.find(currentName).isPresent()
                        ? next.withTable(
                                table, currentSchema.getTable(currentName).columns())
                        : next.withoutTable(table);
            }
        }
        return next;
    }

    @Override
    public void onTransactionBoundary(BinlogPosition boundary) {
        this.boundary = boundary;
        isOwnTransaction = false;
    }

    @Override
    public long getPendingBytes() {
        return bufferedBytes;
    }

    @Override
    public void flush(BinlogOffset upTo) {
        BinlogOffset next = upTo.position().canStartStream() ? upTo : offset;
        SourceOffset resumeOffset = new SourceOffset(server, next.toDocument(), historyHash);
        List<ChangeEvent> changes = transformPendingChanges();
        if (closed) {
            throw new CancellationException();
        }
        if (!changes.isEmpty()) {
            streams.sinkWriter.writeChanges(changes, resumeOffset);
            streams.rowsApplied.accept(changes.size());
        }
        pending.clear();
        bufferedBytes = 0;
        synchronized (this) {
            if (!closed && !next.equals(offset)) {
                offset = next;
                state.putOffset(resumeOffset);
            }
        }
    }

    /** Each table's images are transformed together, and then put back in the order of the log. */
    private List<ChangeEvent> transformPendingChanges() {
        IdentityHashMap<TableRoute, Iterator<@Nullable Row>> results = new IdentityHashMap<>();
        pending.stream().collect(Collectors.groupingBy(LoggedChange::table)).forEach((table, rows) -> {
            List<RowImage> images = new ArrayList<>();
            for (LoggedChange row : rows) {
                Optional.ofNullable(row.before()).ifPresent(images::add);
                Optional.ofNullable(row.after()).ifPresent(images::add);
            }
            for (TableRoute route : routes.getOrDefault(table, List.of())) {
                TempTableEvaluator evaluator = evaluators.computeIfAbsent(
                        route, unused -> new TempTableEvaluator(route.mapping(), route.input(), getColumns(table)));
                results.put(
                        route,
                        Retry.get(() -> evaluator.apply(images, work -> streams.source.run(server, work)))
                                .iterator());
            }
        });
        List<ChangeEvent> changes = new ArrayList<>();
        for (LoggedChange row : pending) {
            for (TableRoute route : routes.getOrDefault(row.table(), List.of())) {
                Iterator<@Nullable Row> result = Objects.requireNonNull(results.get(route));
                Row before = row.before() == null ? null : result.next();
                Row after = row.after() == null ? null : result.next();
                Optional.ofNullable(after).ifPresent(route.mapping()::requireConvertedText);
                // A table sink needs only the old row's key, so correcting a row at its source lets the job continue.
                if (before != null
                        && (streams.sinkWriter.getApplier().isEmpty()
                                || (row.after() == null && route.mapping().isArchive()))) {
                    route.mapping().requireConvertedText(before);
                }
                if (before != null || after != null) {
                    changes.add(new ChangeEvent(
                            route.mapping(),
                            route.input(),
                            before,
                            after,
                            row.after() == null,
                            row.endPosition(),
                            row.epochSecond()));
                }
            }
        }
        return changes;
    }

    @Override
    public synchronized void close() {
        closed = true;
    }
}

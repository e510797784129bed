package io.ringshift.connectors.mysql.binlog;

import com.google.common.collect.Maps;
import io.ringshift.connectors.mysql.JobMetadataTables;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Groups binlog events into transactions: tracks their connection and boundaries, and rejects those whose row changes
 * cannot be replicated safely. An {@link XaBranchBuffer} withholds the events of an XA branch until its commit.
 */
final class TransactionAssembler {
    private final String serverLabel;
    private final String database;
    private final BinlogEventHandler handler;
    private final UnaryOperator<String> nameNormalizer;
    private final Map<String, String> tables;
    private final QueryEventClassifier classifier;
    private final GtidTracker gtids;
    private final Map<Long, TableMapEvent> tableMaps = new HashMap<>();
    private BinlogPosition boundary;
    private boolean open;
    private boolean hasBeginEvent;
    private boolean isRebalanceWrite;
    private boolean wroteReplicatedTable;
    private long connectionId;

    TransactionAssembler(
            SourceServerInfo serverInfo, BinlogPosition start, GtidTracker gtids, BinlogEventHandler handler) {
        this.gtids = gtids;
        this.serverLabel = serverInfo.serverLabel();
        // With lower_case_table_names=2 the log can spell a name in another case than the schema does.
        this.nameNormalizer = serverInfo.caseInsensitiveNames() ? name -> name.toLowerCase(Locale.ROOT) : name -> name;
        this.database = nameNormalizer.apply(serverInfo.database());
        this.tables = Maps.uniqueIndex(handler.getTables(), nameNormalizer::apply);
        this.boundary = start;
        this.handler = handler;
        this.classifier = new QueryEventClassifier(database, handler.getTables());
    }

    /** The end of the last whole transaction read. */
    BinlogPosition getBoundary() {
        return boundary;
    }

    /** Whether the last event read is inside a transaction. */
    boolean isOpen() {
        return open;
    }

    void accept(BinlogEvent event) {
        switch (event.getKind()) {
            case START -> {
                endTransaction();
                open = true;
                gtids.onTransactionStart(event);
            }
            case QUERY -> handleQueryEvent(event);
            case TABLE_MAP -> {
                TableMapEvent map = new TableMapEvent(serverLabel, event);
                isRebalanceWrite |= JobMetadataTables.tagsTransaction(map.getTable());
                tableMaps.put(event.getTableId(), map);
            }
            case INSERT, UPDATE, DELETE -> handleRowEvent(event);
            case COMMIT, XA_PREPARE -> endTransaction();
            case OTHER -> {
                if (event.isServerStart()) {
                    handler.onServerStart(event.getEndPosition());
                }
            }
            case UNKNOWN ->
                throw new UnrecoverableBinlogException(
                        serverLabel + " logged an event of an unknown kind at " + event.getEndPosition() + ".");
        }
        if (!open) {
            boundary = event.getEndPosition();
            gtids.onTransactionBoundary();
            handler.onTransactionBoundary(boundary);
        }
    }

    private void handleQueryEvent(BinlogEvent event) {
        BinlogEvent.Query query = event.parseQuery();
        String start =
                query.sql().substring(0, Math.min(query.sql().length(), 12)).toUpperCase(Locale.ROOT);
        if (start.equals("BEGIN") || start.startsWith("XA START")) {
            open = true;
            hasBeginEvent = true;
            connectionId = query.connectionId();
        } else if (start.equals("COMMIT") || start.startsWith("XA COMMIT")) {
            endTransaction();
        } else if (start.startsWith("ROLLBACK")) {
            // Rows that were undone are logged only when a table without transactions was written too.
            if (wroteReplicatedTable) {
                handler.handleGap(new UnrecoverableBinlogException(
                        serverLabel + " logged a transaction that was partly rolled back on a table of the job at "
                                + event.getEndPosition() + "."));
            }
            if (start.equals("ROLLBACK")) {
                endTransaction();
            }
        } else {
            if (classifier.mayAffectTables(query, hasBeginEvent)) {
                handleUnreplicableQuery(query, event);
            }
            if (!hasBeginEvent) {
                endTransaction();
            }
        }
    }

    private void handleUnreplicableQuery(BinlogEvent.Query query, BinlogEvent event) {
        if (hasBeginEvent) {
            handler.onStatementWrite(query, event.getEndPosition());
        } else if (handler.handleQueryEvent(query, event.getEndPosition())) {
            return;
        }
        handler.handleGap(new UnrecoverableBinlogException(serverLabel + " ran '"
                + QueryEventClassifier.summarizeStatement(query.sql()) + "' at " + event.getEndPosition()
                + (hasBeginEvent
                        ? " with binlog_format=STATEMENT or MIXED, so the rows that it changed are not known."
                        : ", and a job cannot replicate a schema change or TRUNCATE.")));
    }

    private void handleRowEvent(BinlogEvent event) {
        TableMapEvent map = tableMaps.get(event.getTableId());
        if (map == null) {
            throw new UnrecoverableBinlogException(
                    serverLabel + " logged a row event without a table map event at " + event.getEndPosition() + ".");
        }
        String table = findReplicatedTable(map);
        if (!isRebalanceWrite && table != null) {
            wroteReplicatedTable = true;
            handler.handleRowEvent(table, map, event, connectionId);
        }
    }

    /** Returns the handler's name for the table of {@code map}; null if it is not one of its tables. */
    @Nullable
    String findReplicatedTable(TableMapEvent map) {
        return nameNormalizer.apply(map.getDatabase()).equals(database)
                ? tables.get(nameNormalizer.apply(map.getTable()))
                : null;
    }

    private void endTransaction() {
        tableMaps.clear();
        open = false;
        hasBeginEvent = false;
        isRebalanceWrite = false;
        wroteReplicatedTable = false;
    }
}

package io.ringshift.migrator.stream;

import com.google.common.base.CharMatcher;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.connectors.mysql.binlog.QueryEventClassifier;
import io.ringshift.connectors.mysql.binlog.Xid;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * Reads {@code SHOW BINLOG EVENTS}, which names each event's table without transferring its rows. It spares a job
 * streaming its own snapshot back from the target. Whatever it does not recognize counts as another session's write.
 */
final class BinlogSummary {
    private static final int EVENTS_PER_QUERY = 10_000;
    private static final Pattern TABLE_MAP = Pattern.compile("(?s)table_id: \\d+ \\((.*)\\)");
    private static final Pattern NEUTRAL_TYPE =
            Pattern.compile("(Write|Update|Delete)_rows|Rows_query|Format_desc|Previous_gtids|Rotate|Stop|Xid"
                    + "|Transaction_payload|Intvar|RAND|User var|Begin_load_query|Append_block");

    private final String database;
    private final Set<String> qualifiedTables;
    /** The branches whose prepare was accepted, and whose outcome has not been read. */
    private final Set<Xid> preparedXids = new HashSet<>();

    private long transactionOffset;
    private boolean hasBeginEvent;
    private boolean isRebalanceWrite;

    private record Event(long offset, String type, String info) {}

    private BinlogSummary(String database, Collection<String> tables) {
        this.database = database;
        this.qualifiedTables = tables.stream()
                .map(table -> (database + "." + table).toLowerCase(Locale.ROOT))
                .collect(Collectors.toSet());
    }

    /** Whether the rebalance is certain to be the only writer of {@code tables} from {@code start} to {@code end}. */
    static boolean hasOnlyRebalanceWrites(
            AdminConnection session, Collection<String> tables, BinlogPosition start, BinlogPosition end) {
        try {
            BinlogSummary summary =
                    new BinlogSummary(session.queryString("SELECT DATABASE()").orElseThrow(), tables);
            return summary.acceptFile(session, start, end)
                    && BinlogPosition.listFileStarts(session).stream()
                            .filter(file -> file.isAfter(start) && end.isAfter(file))
                            .allMatch(file -> summary.acceptFile(session, file, end));
        } catch (MysqlException unreadable) {
            return false;
        }
    }

    private boolean acceptFile(AdminConnection session, BinlogPosition start, BinlogPosition end) {
        long offset = start.offset();
        transactionOffset = offset;
        for (int limit = EVENTS_PER_QUERY; end.isAfter(new BinlogPosition(start.file(), offset)); ) {
            List<Event> events = session.queryList(
                    "SHOW BINLOG EVENTS IN ? FROM " + offset + " LIMIT " + limit,
                    row -> new Event(row.getLong("Pos"), row.getString("Event_type"), row.getString("Info")),
                    start.file());
            if (!events.stream().allMatch(this::acceptEvent)) {
                return false;
            }
            if (events.size() < limit) {
                return true;
            }
            // The events inside a compressed transaction have no offset of their own, so a page starts at a
            // transaction.
            limit = transactionOffset > offset ? EVENTS_PER_QUERY : 2 * limit;
            offset = transactionOffset;
        }
        return true;
    }

    private boolean acceptEvent(Event event) {
        switch (event.type()) {
            case "Gtid", "Anonymous_Gtid" -> {
                transactionOffset = event.offset();
                hasBeginEvent = false;
                isRebalanceWrite = false;
                return true;
            }
            case "XA_prepare" -> {
                if (event.info().startsWith("XA PREPARE ")) {
                    preparedXids.add(Xid.fromStatement(event.info()));
                }
                return true;
            }
            case "Query", "Execute_load_query" -> {
                if (event.info().startsWith("XA COMMIT ")) {
                    // A branch that was prepared before the start may have written any table.
                    return preparedXids.remove(Xid.fromStatement(event.info()));
                }
                // Outside a transaction it is DDL, which a scan skips too. The text starts with "use `database`;".
                boolean mayWriteTables = hasBeginEvent
                        && (!CharMatcher.ascii().matchesAllOf(database)
                                || QueryEventClassifier.mayName(event.info(), database));
                hasBeginEvent |= event.info().equals("BEGIN") || event.info().startsWith("XA START");
                return !mayWriteTables;
            }
            case "Table_map" -> {
                Matcher map = TABLE_MAP.matcher(event.info());
                if (!map.matches()) {
                    return false;
                }
                String table = map.group(1).toLowerCase(Locale.ROOT);
                isRebalanceWrite |= JobMetadataTables.tagsTransaction(table.substring(table.lastIndexOf('.') + 1));
                return isRebalanceWrite || !qualifiedTables.contains(table);
            }
            default -> {
                return NEUTRAL_TYPE.matcher(event.type()).matches();
            }
        }
    }
}

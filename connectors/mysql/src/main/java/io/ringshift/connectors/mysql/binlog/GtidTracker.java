package io.ringshift.connectors.mysql.binlog;

import com.google.common.base.Splitter;
import com.google.common.base.Strings;
import com.google.common.collect.Iterables;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.ServerFlavor;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The set of GTIDs up to the last transaction boundary that a stream has read. A start offset without a set gets one
 * from the server: {@code gtid_executed} has every transaction before the start, and is exact once the stream has read
 * all the later ones that it includes.
 */
final class GtidTracker {
    /** The transaction numbers of each {@code UUID} or {@code UUID:TAG}. Empty while the set is unknown. */
    private final Map<String, RangeSet<Long>> numbersBySource = new TreeMap<>();

    private final List<BinlogEvent> unfinishedStartEvents = new ArrayList<>();
    private final BinlogPosition exactFrom;

    private GtidTracker(String gtidSet, BinlogPosition exactFrom) {
        this.exactFrom = exactFrom;
        for (String entry : Splitter.on(',').trimResults().omitEmptyStrings().split(gtidSet)) {
            List<String> parts = Splitter.on(':').splitToList(entry);
            String source = parts.get(0);
            for (String part : parts.subList(1, parts.size())) {
                if (Character.isDigit(part.charAt(0))) {
                    List<String> bounds = Splitter.on('-').splitToList(part);
                    add(source, Long.parseLong(bounds.get(0)), Long.parseLong(Iterables.getLast(bounds)));
                } else {
                    source = parts.get(0) + ":" + part;
                }
            }
        }
    }

    static GtidTracker start(AdminConnection session, String marker, BinlogOffset start) {
        if (start.gtidSet() != null || !ServerFlavor.usesGtids(session)) {
            return new GtidTracker(Strings.nullToEmpty(start.gtidSet()), start.position());
        }
        // A transaction is in the binlog a moment before it is in gtid_executed.
        try {
            JobMetadataTables.commitMarker(session, marker);
        } catch (MysqlException e) {
            if (!e.is(ErrorCategory.CANNOT_WRITE)) {
                throw e;
            }
            // A read-only source can still be streamed, without a set.
            return new GtidTracker("", start.position());
        }
        String executed = session.queryString("SELECT @@GLOBAL.gtid_executed").orElseThrow();
        return new GtidTracker(executed, BinlogPosition.readCurrent(session));
    }

    private void add(String source, long first, long last) {
        numbersBySource.computeIfAbsent(source, unused -> TreeRangeSet.create()).add(Range.closedOpen(first, last + 1));
    }

    void onTransactionStart(BinlogEvent event) {
        if (!numbersBySource.isEmpty()) {
            unfinishedStartEvents.add(event);
        }
    }

    void onTransactionBoundary() {
        for (BinlogEvent event : unfinishedStartEvents) {
            // No set describes a position after a transaction without a GTID.
            event.parseGtid()
                    .filter(gtid -> !numbersBySource.isEmpty())
                    .ifPresentOrElse(gtid -> add(gtid.source(), gtid.number(), gtid.number()), numbersBySource::clear);
        }
        unfinishedStartEvents.clear();
    }

    /** Returns the set at the last boundary, which is at {@code position}, in MySQL's syntax; null if it is unknown. */
    @Nullable
    String formatSet(BinlogPosition position) {
        return numbersBySource.isEmpty() || exactFrom.isAfter(position)
                ? null
                : numbersBySource.entrySet().stream()
                        .map(source -> source.getValue().asRanges().stream()
                                .map(range -> ":" + range.lowerEndpoint() + "-" + (range.upperEndpoint() - 1))
                                .collect(Collectors.joining("", source.getKey(), "")))
                        .collect(Collectors.joining(","));
    }
}

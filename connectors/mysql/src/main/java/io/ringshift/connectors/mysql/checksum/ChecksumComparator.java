package io.ringshift.connectors.mysql.checksum;

import com.google.common.collect.Sets;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.KeyRange;
import io.ringshift.mysql.KeyRangeSplitter;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.Retry;
import io.ringshift.mysql.RowKey;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.verify.RangeComparator;
import io.ringshift.verify.RowDifference;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Compares the rows that one shard owns with their copy on another, while both are being written. */
public final class ChecksumComparator implements RangeComparator<RowKey> {
    /** Small enough that a range is seldom written to while it is read. */
    public static final int MAX_ROWS_PER_RANGE = 10_000;

    private static final int LOCK_FREE_ROUNDS = 3;
    private static final Duration INITIAL_LOCK_TIMEOUT = Duration.ofMillis(500);

    private final String tableName;
    private final ComparedTable owner;
    private final ComparedTable copy;
    private final Runnable catchUp;
    private final RowKeySqlBuilder keys;
    private final ChecksumQueries checksums;
    private final int rowsPerRange;
    private final Consumer<Set<RowKey>> copyRows;

    /**
     * @param filter the condition that picks the rows to compare
     * @param catchUp returns once the copy has everything that the owner had committed when it was called
     */
    public ChecksumComparator(
            String tableName,
            TableDefinition table,
            String filter,
            ComparedTable owner,
            ComparedTable copy,
            Runnable catchUp) {
        this(tableName, table, filter, owner, copy, catchUp, keys -> {
            throw new IllegalStateException("The comparator for " + tableName + " has no copyRows callback");
        });
    }

    /** For a comparator that can repair: {@code copyRows} overwrites the copy's rows with the owner's. */
    public ChecksumComparator(
            String tableName,
            TableDefinition table,
            String filter,
            ComparedTable owner,
            ComparedTable copy,
            Runnable catchUp,
            Consumer<Set<RowKey>> copyRows) {
        this.copyRows = copyRows;
        this.tableName = tableName;
        this.owner = owner;
        this.copy = copy;
        this.catchUp = catchUp;
        this.keys = new RowKeySqlBuilder(table);
        this.checksums = new ChecksumQueries(
                table.columns().stream().filter(column -> !column.virtual()).toList(), keys, filter);
        this.rowsPerRange = Math.min(MAX_ROWS_PER_RANGE, KeyRange.computeChunkRowCount(table));
    }

    @Override
    public Scan<RowKey> startScan() {
        KeyRangeSplitter splitter = new KeyRangeSplitter(owner.table(), keys, rowsPerRange, null);
        return results -> {
            Optional<KeyRangeSplitter.NumberedRange> next = callWithRetry(owner, splitter::next);
            next.ifPresent(step -> results.accept(checkRange(splitter, step.range())));
            return next.isPresent();
        };
    }

    private RangeResult<RowKey> checkRange(KeyRangeSplitter ownerSplitter, KeyRange range) {
        String condition = range.toSql(keys);
        List<Optional<ChecksumQueries.RangeChecksum>> rangeChecksums = ParallelTasks.map(
                List.of(owner, copy),
                comparedTable -> callWithRetry(
                        comparedTable,
                        session -> checksums.computeRangeChecksum(session, comparedTable.table(), condition, true)));
        if (rangeChecksums.get(0).isPresent() && rangeChecksums.get(0).equals(rangeChecksums.get(1))) {
            return new RangeResult<>(rangeChecksums.get(0).orElseThrow().rowCount(), Set.of());
        }
        List<Map<RowKey, String>> digestMaps = readDigestsOfBoth(List.of(condition));
        if (digestMaps.get(0).size() < ChecksumQueries.MAX_ROWS / 2) {
            Set<RowKey> mismatchedKeys = findUnequalKeys(digestMaps.get(0), digestMaps.get(1));
            requireFindable(owner, condition, mismatchedKeys, digestMaps.get(0).keySet());
            requireFindable(copy, condition, mismatchedKeys, digestMaps.get(1).keySet());
            return new RangeResult<>(digestMaps.get(0).size(), mismatchedKeys);
        }
        // A large transaction has grown the range since it was split, and a truncated digest list could hide a row.
        catchUp.run();
        List<RangeResult<RowKey>> parts = callWithRetry(owner, session -> ownerSplitter.split(session, range)).stream()
                .map(part -> checkRange(ownerSplitter, part))
                .toList();
        return new RangeResult<>(
                parts.stream().mapToLong(RangeResult::rowCount).sum(),
                parts.stream().flatMap(part -> part.mismatchedKeys().stream()).collect(Collectors.toSet()));
    }

    /**
     * Calls {@code consumer} for each range of the copy, with the keys of its rows that the owner lacks or has with other
     * values. Rows that the copy lacks are ignored, so the copy may be incomplete.
     */
    public void forEachUnmatchedCopyRange(Consumer<? super Set<RowKey>> consumer) {
        KeyRangeSplitter copySplitter = new KeyRangeSplitter(copy.table(), keys, rowsPerRange, null);
        Deque<KeyRange> ranges = new ArrayDeque<>();
        while (!ranges.isEmpty()
                || callWithRetry(copy, copySplitter::next)
                        .map(step -> ranges.add(step.range()))
                        .isPresent()) {
            ParallelTasks.throwIfInterrupted();
            KeyRange range = ranges.pop();
            Map<RowKey, String> copyDigests = readDigests(copy, List.of(range.toSql(keys)));
            if (copyDigests.size() < ChecksumQueries.MAX_ROWS) {
                consumer.accept(findUnmatched(copyDigests));
            } else {
                ranges.addAll(callWithRetry(copy, session -> copySplitter.split(session, range)));
            }
        }
    }

    /**
     * Removes each row that equals the owner's, or that replication changes: such a row differed only because of lag.
     */
    private Set<RowKey> findUnmatched(Map<RowKey, String> copyDigests) {
        for (int round = 0; round < LOCK_FREE_ROUNDS && !copyDigests.isEmpty(); round++) {
            readDigests(owner, keys.buildMatchSql(copyDigests.keySet())).forEach(copyDigests::remove);
            if (!copyDigests.isEmpty()) {
                catchUp.run();
                Map<RowKey, String> laterDigests = readDigests(copy, keys.buildMatchSql(copyDigests.keySet()));
                copyDigests.entrySet().retainAll(laterDigests.entrySet());
            }
        }
        if (copyDigests.size() <= RowDifference.MAX_REPORTED) {
            // A frequently updated row that alternates between two values can remain after every round.
            copyDigests.keySet().removeIf(key -> compareUnderLock(key).isEmpty());
        }
        return copyDigests.keySet();
    }

    /** Fails if a listed row cannot be selected by its key, because all later steps would treat it as deleted. */
    private void requireFindable(
            ComparedTable comparedTable, String range, Set<RowKey> mismatchedKeys, Set<RowKey> listedKeys) {
        Set<RowKey> missingKeys = new HashSet<>(Sets.intersection(mismatchedKeys, listedKeys));
        missingKeys.removeAll(
                readDigests(comparedTable, keys.buildMatchSql(missingKeys)).keySet());
        if (missingKeys.isEmpty()) {
            return;
        }
        callInSnapshot(comparedTable, session -> {
            Set<RowKey> unreachableKeys = new HashSet<>(
                    readDigests(session, comparedTable, List.of(range)).keySet());
            unreachableKeys.retainAll(missingKeys);
            unreachableKeys.removeAll(readDigests(session, comparedTable, keys.buildMatchSql(missingKeys))
                    .keySet());
            if (!unreachableKeys.isEmpty()) {
                throw new MysqlException(
                        session.getServerLabel(),
                        new SQLException("The row "
                                + keys.formatKey(unreachableKeys.iterator().next()) + " of " + tableName
                                + " cannot be found by its own key, so it cannot be verified. Run CHECK TABLE"));
            }
            return true;
        });
    }

    @Override
    public Set<RowKey> findMismatches(Collection<RowKey> candidates, boolean isQuiesced) {
        List<String> conditions = keys.buildMatchSql(candidates);
        if (isQuiesced) {
            List<Map<RowKey, String>> digestMaps = readDigestsOfBoth(conditions);
            return findUnequalKeys(digestMaps.get(0), digestMaps.get(1));
        }
        Map<RowKey, String> ownerDigests = readDigests(owner, conditions);
        catchUp.run();
        return findUnequalKeys(ownerDigests, readDigests(copy, conditions));
    }

    @Override
    public List<RowDifference> confirmDifferences(Set<RowKey> mismatchedKeys, int limit) {
        List<RowDifference> differences = new ArrayList<>();
        for (RowKey key : new TreeSet<>(recheckCandidates(mismatchedKeys))) {
            if (differences.size() < limit) {
                compareUnderLock(key).ifPresent(differences::add);
            }
        }
        return differences;
    }

    @Override
    public long repairRows(Set<RowKey> mismatchedKeys) {
        Set<RowKey> differingKeys = recheckCandidates(mismatchedKeys);
        if (!differingKeys.isEmpty()) {
            copyRows.accept(differingKeys);
        }
        return differingKeys.size();
    }

    private List<Map<RowKey, String>> readDigestsOfBoth(List<String> conditions) {
        return ParallelTasks.map(List.of(owner, copy), comparedTable -> readDigests(comparedTable, conditions));
    }

    /**
     * Removes the keys that differed only because of a concurrent write. The remaining rows really differ, or are
     * updated continuously.
     */
    private Set<RowKey> recheckCandidates(Set<RowKey> mismatchedKeys) {
        Set<RowKey> remaining = mismatchedKeys;
        for (int round = 0; round < LOCK_FREE_ROUNDS && !remaining.isEmpty(); round++) {
            remaining = findMismatches(remaining, false);
        }
        return remaining;
    }

    /**
     * Compares one row conclusively, by blocking its writers with a shared lock while the copy catches up. The stream may be
     * waiting for a transaction that has locks on the copy's shard and waits for this row. No server can detect that
     * deadlock, so the lock has a timeout, which doubles with each attempt in case the stream is only slow.
     */
    public Optional<RowDifference> compareUnderLock(RowKey key) {
        List<Map<RowKey, String>> digestMaps = List.of();
        for (Duration timeout = INITIAL_LOCK_TIMEOUT; digestMaps.isEmpty(); timeout = timeout.multipliedBy(2)) {
            digestMaps = tryReadDigestsUnderLock(keys.buildMatchSql(key), timeout);
        }
        if (digestMaps.get(0).equals(digestMaps.get(1))) {
            return Optional.empty();
        }
        RowDifference.Kind kind = RowDifference.Kind.of(
                !digestMaps.get(0).isEmpty(), !digestMaps.get(1).isEmpty());
        return Optional.of(new RowDifference(tableName, keys.formatKey(key), kind, copy.shard()));
    }

    /** Returns the digests of the owner and of the copy, or an empty list if the copy has not caught up within {@code timeout}. */
    private List<Map<RowKey, String>> tryReadDigestsUnderLock(String condition, Duration timeout) {
        return callInSnapshot(owner, session -> {
            Map<RowKey, String> ownerDigests =
                    checksums.readDigestsByKey(session, owner.table(), condition, "FOR SHARE");
            return ParallelTasks.runWithTimeoutHandler(catchUp, timeout, () -> session.update("ROLLBACK"))
                    ? List.of(ownerDigests, readDigests(copy, List.of(condition)))
                    : List.of();
        });
    }

    private Map<RowKey, String> readDigests(ComparedTable comparedTable, List<String> conditions) {
        return callWithRetry(comparedTable, session -> readDigests(session, comparedTable, conditions));
    }

    private Map<RowKey, String> readDigests(
            AdminConnection session, ComparedTable comparedTable, List<String> conditions) {
        Map<RowKey, String> rows = new HashMap<>();
        conditions.forEach(
                condition -> rows.putAll(checksums.readDigestsByKey(session, comparedTable.table(), condition, "")));
        return rows;
    }

    private static <T> T callInSnapshot(ComparedTable comparedTable, Function<AdminConnection, T> work) {
        return callWithRetry(comparedTable, session -> {
            session.update("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
            return session.runInTransaction(() -> work.apply(session));
        });
    }

    private static Set<RowKey> findUnequalKeys(Map<RowKey, String> ownerDigests, Map<RowKey, String> copyDigests) {
        Set<RowKey> keys = new HashSet<>(ownerDigests.keySet());
        keys.addAll(copyDigests.keySet());
        keys.removeIf(key -> Objects.equals(ownerDigests.get(key), copyDigests.get(key)));
        return keys;
    }

    private static <T> T callWithRetry(ComparedTable comparedTable, Function<AdminConnection, T> work) {
        return Retry.get(() -> {
            List<T> result = new ArrayList<>(1);
            comparedTable.connectionRunner().accept(session -> result.add(work.apply(session)));
            return result.get(0);
        });
    }
}

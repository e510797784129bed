package io.ringshift.idgen;

import com.google.common.collect.RangeSet;
import com.google.common.math.LongMath;
import io.ringshift.idgen.ReservationLog.Claim;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.UnaryOperator;

/**
 * Moves the counters of segment and slotted tags. Each move is stored in ZooKeeper and then in the {@link
 * ReservationLog}, before any value of it is used.
 */
final class Counters {
    private final IdTagStore nodes;
    private final IdCeilingStore ceilingStore;
    private final ZooKeeperTrust trust;
    private final UnaryOperator<IdTag> coverWithCeiling;

    /** {@code coverWithCeiling} raises the ceiling of a tag that has passed it, or fails. */
    Counters(
            IdTagStore nodes,
            IdCeilingStore ceilingStore,
            ZooKeeperTrust trust,
            UnaryOperator<IdTag> coverWithCeiling) {
        this.nodes = nodes;
        this.ceilingStore = ceilingStore;
        this.trust = trust;
        this.coverWithCeiling = coverWithCeiling;
    }

    /** Reserves the next {@code count} values, or as many as the limit leaves. */
    IdSegment reserve(String tag, long count) {
        Optional<ReservationLog> log = ceilingStore.findReservationLog();
        if (log.isEmpty()) {
            trust.requireGranted(nodes.read(tag));
        }
        long loggedHighest = -1;
        while (true) {
            IdSegment segment = reserveAbove(tag, loggedHighest, count);
            Reservation range = Reservation.ofRange(tag, segment.first, segment.getLastId());
            Claim claim = log.map(found -> found.claim(range)).orElse(Claim.UNLOGGED);
            if (claim.conflict().isEmpty()) {
                return new IdSegment(segment.first, segment.size, claim.parity());
            }
            // Either ZooKeeper was restored, or a later range was logged first. The segment is discarded in both cases.
            loggedHighest = claim.conflict().getAsLong();
        }
    }

    private IdSegment reserveAbove(String tag, long loggedHighest, long count) {
        AtomicLong previous = new AtomicLong();
        IdTag after = nodes.update(tag, stored -> {
            IdTag before = stored.reservedUpTo(loggedHighest);
            if (before.isExhausted()) {
                throw RingshiftException.refused(
                        ErrorCode.ID_EXHAUSTED,
                        "ID sequence '" + tag + "' has reached its limit of "
                                + before.type().getHighestId(before.limit())
                                + (IdTag.isColumnTag(tag) && before.type() == IdType.SEGMENT
                                        ? ". Widen the column on every shard, and run 'table add' again."
                                        : ". Create another sequence."));
            }
            previous.set(before.reserved());
            return coverWithCeiling.apply(before.reservedUpTo(LongMath.saturatedAdd(before.reserved(), count)));
        });
        return new IdSegment(previous.get() + 1, after.reserved() - previous.get());
    }

    /** Marks every value up to {@code last} as used. A column's tag releases the values that this skips. */
    IdTag skipTo(String tag, long last) {
        IdTag current = nodes.read(tag);
        // At equality, an earlier call may have been killed before it reached the log.
        if (last < current.reserved()) {
            return current;
        }
        Optional<ReservationLog> log = ceilingStore.findReservationLog();
        // A restored ZooKeeper does not show the ranges up to this value, which running processes may hold.
        long loggedHighest = log.map(found -> found.readHighest(tag)).orElse(-1L);
        IdTag after = nodes.updateState(tag, stored -> {
                    IdTag before = stored.tag().reservedUpTo(loggedHighest);
                    IdTag moved = coverWithCeiling.apply(before.reservedUpTo(last));
                    return new IdTagStore.State(
                            moved,
                            IdTag.isColumnTag(tag) && moved.reserved() > before.reserved()
                                    ? stored.released().addRange(before.reserved() + 1, moved.reserved())
                                    : stored.released());
                })
                .tag();
        long skipped = Math.min(last, after.reserved());
        // A conflict means that the log is already at this value or above.
        log.ifPresent(found -> found.claim(Reservation.ofRange(tag, skipped, skipped)));
        return after;
    }

    /** Records that no driver generates {@code ranges} of a column's tag any more. */
    void release(String tag, RangeSet<Long> ranges) {
        nodes.updateState(
                tag,
                stored -> new IdTagStore.State(stored.tag(), stored.released().addAll(ranges)));
    }

    IdTagStore.State readState(String tag) {
        return nodes.readState(tag);
    }
}

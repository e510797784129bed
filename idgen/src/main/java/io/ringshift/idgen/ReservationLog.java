package io.ringshift.idgen;

import java.util.OptionalLong;

/**
 * The highest reserved value of each counter and worker number, stored outside ZooKeeper. A ZooKeeper that was restored
 * from a backup grants a reservation a second time; this log does not.
 */
public interface ReservationLog {
    /**
     * The outcome of a claim.
     *
     * @param conflict empty if the reservation is granted; otherwise the other holder's highest value
     * @param parity which counter values or worker numbers the holder may use
     */
    record Claim(OptionalLong conflict, Parity parity) {
        /** The outcome in a process that has no log. */
        static final Claim UNLOGGED = new Claim(OptionalLong.empty(), Parity.ANY);
    }

    /**
     * Partitions the values between the two replicas of a log. A claim that only one of them has stored is valid for
     * that replica's values alone, so that the other never grants them again.
     */
    enum Parity {
        ANY,
        EVEN,
        ODD;

        boolean includes(long value) {
            return this == ANY || (value % 2 == 0) == (this == EVEN);
        }
    }

    /**
     * Stores {@code reservation.last()} as the highest value, unless another holder has reached {@code
     * reservation.first()}. The current holder may also lower its value.
     */
    Claim claim(Reservation reservation);

    /**
     * Returns the highest reserved value of a segment or slotted tag, or -1 if there is none. Fails without a majority
     * of replicas, because the caller then skips the values of both parities.
     */
    long readHighest(String tag);
}

package io.ringshift.idgen;

import java.util.Optional;

/** Keeps tags and their ceilings outside ZooKeeper, so that they outlive its loss. */
@FunctionalInterface
public interface IdCeilingStore {
    /** For a process that reaches nothing but ZooKeeper. */
    IdCeilingStore NONE = tag -> false;

    /**
     * Durably stores {@code tag}, unless it is already stored with a higher ceiling.
     *
     * @return false if there is no storage, as in a cluster with no shard
     */
    boolean record(IdTag tag);

    /** Empty if there is no storage outside ZooKeeper, as in a cluster with no shard. */
    default Optional<ReservationLog> findReservationLog() {
        return Optional.empty();
    }
}

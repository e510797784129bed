package io.ringshift.migrator;

import io.ringshift.migrator.RebalanceStatus.Phase;
import io.ringshift.migrator.RebalanceStatus.StepDurations;
import io.ringshift.migrator.job.RebalanceJobRecord;
import io.ringshift.migrator.job.RebalanceJobRecord.Metric;
import io.ringshift.migrator.job.RebalanceJobStore;
import io.ringshift.replication.job.RunMode;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.Topology;
import java.time.Duration;
import java.util.Optional;

/** Builds a {@link RebalanceStatus} from ZooKeeper alone. */
final class RebalanceStatusReader {
    static final RebalanceStatus NONE = new RebalanceStatus(
            null, Phase.NONE, false, false, true, 0, 0, null, null, 0, 0, 0, 0, StepDurations.ZERO, null);

    private RebalanceStatusReader() {}

    /** {@code includeDurations} is false for a command that found nothing to do. */
    static RebalanceStatus read(RingStore store, boolean includeDurations) {
        Topology topology = store.read();
        RebalanceJobStore jobStore = new RebalanceJobStore(store);
        RebalanceJob job = topology.getJob();
        Optional<String> id = job == null ? jobStore.findLastJobId() : Optional.of(job.id());
        if (id.isEmpty()) {
            return NONE;
        }
        Optional<RunnerStatus> runner = job == null
                ? Optional.empty()
                : jobStore.findRunner(job.runnerId()).map(RunnerStatus::fromJson);
        // Read the record after the status znode: a runner stores its outcome before it deletes that znode.
        RebalanceJobRecord record = jobStore.read(id.get());
        RunMode runMode = job == null ? RunMode.OPERATOR : RebalanceJobStore.getRunMode(job, record);
        String problem = job == null || runMode == RunMode.NOBODY || runner.isPresent() ? null : record.getLastError();
        boolean finished = job == null
                || (runMode == RunMode.OPERATOR
                        && runner.isEmpty()
                        && problem == null
                        && record.getDesiredState().isReached(topology, job));
        int switchedSlotCount = job == null
                ? (int) record.get(Metric.SLOTS_MOVED)
                : SlotMove.collectSlots(topology.getSwitchedMoves()).size();
        Phase phase = job == null
                ? switchedSlotCount == 0 ? Phase.ABORTED : Phase.DONE
                : switch (job.stage()) {
                    case COPYING -> Phase.COPYING;
                    case FOLLOWING -> topology.getUnswitchedMoves().isEmpty() ? Phase.SWITCHED : Phase.HELD;
                    case CLEANING -> Phase.CLEANING;
                };
        return new RebalanceStatus(
                id.get(),
                phase,
                runMode == RunMode.NOBODY,
                runMode == RunMode.WORKERS,
                finished,
                job == null ? (int) record.get(Metric.SLOTS) : job.getSlots().size(),
                switchedSlotCount,
                runner.map(RunnerStatus::process).orElse(null),
                runner.map(RunnerStatus::progress).orElse(null),
                record.get(Metric.ROWS_COPIED),
                record.get(Metric.ROWS_CHECKED),
                record.get(Metric.ROWS_DELETED),
                record.get(Metric.LONGEST_FREEZE_MILLIS),
                !includeDurations
                        ? StepDurations.ZERO
                        : new StepDurations(
                                Duration.ofMillis(record.get(Metric.COPY_MILLIS)),
                                Duration.ofMillis(record.get(Metric.FOLLOW_MILLIS)),
                                Duration.ofMillis(record.get(Metric.VERIFY_MILLIS))),
                problem);
    }
}

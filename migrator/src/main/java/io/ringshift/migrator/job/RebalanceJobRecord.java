package io.ringshift.migrator.job;

import com.google.common.collect.Lists;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.VersionedJson;
import java.time.Duration;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Job state stored outside the topology: the desired state, metrics and last error. Safety never depends on it. */
public final class RebalanceJobRecord {
    private static final int FORMAT = 1;

    /** A metric stored with the job. The constant names are persisted. */
    public enum Metric {
        SLOTS,
        EXPECTED_ROWS,
        ROWS_COPIED,
        ROWS_CHECKED,
        ROWS_DELETED,
        LONGEST_FREEZE_MILLIS,
        COPY_MILLIS,
        FOLLOW_MILLIS,
        VERIFY_MILLIS,
        /** Set once the job has ended, so 0 also for one that was aborted. */
        SLOTS_MOVED
    }

    private final Map<Metric, Long> metrics = new EnumMap<>(Metric.class);
    private DesiredState desiredState;
    private @Nullable String lastError;
    private List<SlotMove> moves = List.of();
    private boolean detached;

    public RebalanceJobRecord(DesiredState desiredState) {
        this.desiredState = desiredState;
    }

    public synchronized DesiredState getDesiredState() {
        return desiredState;
    }

    public synchronized void setDesiredState(DesiredState desiredState) {
        this.desiredState = desiredState;
    }

    public synchronized @Nullable String getLastError() {
        return lastError;
    }

    public synchronized void setLastError(@Nullable String lastError) {
        this.lastError = lastError;
    }

    /** The job's slot moves, retained for its report. Empty if the record was lost or predates this field. */
    public synchronized List<SlotMove> getMoves() {
        return moves;
    }

    public synchronized void setMoves(List<SlotMove> moves) {
        this.moves = List.copyOf(moves);
    }

    /** Whether the job was detached and workers still have work to do on it. */
    public synchronized boolean isDetached() {
        return detached;
    }

    public synchronized void setDetached(boolean detached) {
        this.detached = detached;
    }

    public synchronized long get(Metric metric) {
        return metrics.getOrDefault(metric, 0L);
    }

    public synchronized void set(Metric metric, long value) {
        metrics.put(metric, value);
    }

    public synchronized void add(Metric metric, long delta) {
        metrics.merge(metric, delta, Long::sum);
    }

    /** {@code fencingToken} is the fencing token of the runner that stores the record. */
    synchronized String toJson(long fencingToken) {
        VersionedJson numbers = new VersionedJson();
        metrics.forEach((metric, value) -> numbers.put(metric.name(), value));
        return VersionedJson.ofFormat(FORMAT)
                .put("fence", fencingToken)
                .put("goal", desiredState.kind().name())
                .put("percent", String.valueOf(desiredState.percent()))
                .put("budgetMillis", desiredState.freezeTimeout().toMillis())
                .put("problem", lastError)
                .put("detached", detached ? true : null)
                .put("figures", numbers)
                .putUnlessEmpty("moves", Lists.transform(moves, SlotMove::toDocument))
                .toJson();
    }

    static long parseFencingToken(String json) {
        return VersionedJson.read("The job record", json, FORMAT, document -> document.getLong("fence"));
    }

    static RebalanceJobRecord fromJson(String json) {
        return VersionedJson.read("The job record", json, FORMAT, document -> {
            RebalanceJobRecord record = new RebalanceJobRecord(new DesiredState(
                    DesiredState.Kind.valueOf(document.getString("goal")),
                    Double.parseDouble(document.getString("percent")),
                    Duration.ofMillis(document.getLong("budgetMillis"))));
            record.setLastError(document.getOptionalString("problem"));
            record.setMoves(document.getOptionalList("moves", SlotMove::from));
            record.setDetached(document.has("detached") && document.getBoolean("detached"));
            document.getOptionalObject("figures", numbers -> {
                for (Metric metric : Metric.values()) {
                    record.set(metric, numbers.has(metric.name()) ? numbers.getLong(metric.name()) : 0);
                }
                return record;
            });
            return record;
        });
    }
}

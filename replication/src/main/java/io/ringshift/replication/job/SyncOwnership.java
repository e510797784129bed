package io.ringshift.replication.job;

import io.ringshift.replication.JobFencedException;
import java.util.Optional;

/** This process's lease on a sync job. The job's state holds the fencing token, so every save detects a takeover. */
public final class SyncOwnership extends JobLease<SyncState> {
    private final SyncJobStore jobStore;
    private final SyncState state;

    SyncOwnership(SyncJobStore jobStore, SyncState state) {
        super(jobStore, state);
        this.jobStore = jobStore;
        this.state = state;
        state.setSaver(this::save);
    }

    public SyncState getState() {
        return state;
    }

    @Override
    protected void writeRecord() {
        if (!jobStore.save(state)) {
            throw new JobFencedException();
        }
    }

    /** Stores a history, and returns the name by which a {@link SourceOffset} refers to it. */
    public String saveHistory(String history) {
        return jobStore.saveHistory(state.getName(), history);
    }

    public Optional<String> readHistory(SourceOffset offset) {
        return jobStore.readHistory(state.getName(), offset.historyHash());
    }
}

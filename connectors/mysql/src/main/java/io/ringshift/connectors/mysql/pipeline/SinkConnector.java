package io.ringshift.connectors.mysql.pipeline;

import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.replication.job.SyncOwnership;
import java.util.List;

/** The destination of a sync job's rows. */
public interface SinkConnector extends AutoCloseable {
    /** For the rejection of a target that has rows, which can be the live rows of a job that ZooKeeper has lost. */
    String RECOVERY_HINT =
            " If a sync job wrote them and ZooKeeper was lost since, 'cluster recover --url URL' with the"
                    + " source's URL restores that job.";

    /** Validates {@code tablePlans} against the target and returns their column mappings. Modifies nothing. */
    List<TableMapping> validatePlans(List<TargetTablePlan> tablePlans);

    /** Fences previous runners, and prepares the target for the current {@code tablePlans}. */
    SinkWriter open(List<TargetTablePlan> tablePlans, SyncOwnership ownership);

    /** Runs the work that was deferred until the snapshot completed. */
    void finishSnapshot(List<TargetTablePlan> tablePlans);

    /** Permanently fences all runners of the job. */
    void revokeToken();

    @Override
    void close();
}

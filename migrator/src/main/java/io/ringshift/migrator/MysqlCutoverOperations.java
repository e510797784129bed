package io.ringshift.migrator;

import io.ringshift.migrator.job.RebalanceOwnership;
import io.ringshift.migrator.stream.RebalanceStreamCoordinator;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.RowKey;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import io.ringshift.ring.TopologyBuilder;
import io.ringshift.verify.Verifier;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** Production implementation of {@link CutoverOperations}, backed by MySQL and ZooKeeper. */
record MysqlCutoverOperations(
        RebalanceOwnership ownership,
        RebalanceStreamCoordinator streams,
        Verifier<RowKey> verifier,
        ProgressTracker progressTracker)
        implements CutoverOperations {
    @Override
    public Topology getTopology() {
        return ownership.getTopology();
    }

    @Override
    public RebalanceJob getJob() {
        return ownership.getJob();
    }

    @Override
    public Topology publish(Consumer<TopologyBuilder> change) {
        return ownership.publish(change);
    }

    @Override
    public Topology adoptTopology(Topology newer) {
        return ownership.acceptTopology(newer);
    }

    @Override
    public void catchUpAndVerify() {
        new ForeignBranches(ownership).requireEnded();
        streams.catchUp();
        VerificationFailedException.requireSuccess(verifier.verifyChangedRows());
    }

    @Override
    public Optional<String> findExternalWriter(Collection<String> shards) {
        return streams.findExternalWriter(shards);
    }

    @Override
    public boolean drain(Collection<String> shards, long deadlineNanos) {
        progressTracker.fireEvent(WorkflowEvent.FROZEN);
        boolean drained = new ForeignBranches(ownership).awaitEnded(shards, deadlineNanos)
                && streams.drain(shards, deadlineNanos);
        if (drained) {
            progressTracker.fireEvent(WorkflowEvent.DRAINED);
        }
        return drained;
    }

    @Override
    public boolean verifyFrozenChanges() {
        return verifier.verifyQuiescedChanges();
    }

    @Override
    public void requireSameServers(Collection<String> shards) {
        streams.requireSameServers(shards);
    }

    @Override
    public boolean decideWhilePaused(long deadlineNanos, BooleanSupplier decision) {
        return streams.decideWhilePaused(deadlineNanos, () -> {
            progressTracker.fireEvent(WorkflowEvent.DECIDING);
            boolean switched = decision.getAsBoolean();
            if (switched) {
                progressTracker.fireEvent(WorkflowEvent.DECIDED);
            }
            return switched;
        });
    }

    @Override
    public Map<String, Long> readNextAutoIncrements(Shard shard, List<String> tables) {
        return ownership.call(shard, session -> DatabaseSchema.readNextAutoIncrements(session, tables));
    }
}

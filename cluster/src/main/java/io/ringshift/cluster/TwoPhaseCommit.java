package io.ringshift.cluster;

import io.ringshift.mysql.MysqlException;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The coordinator's side of a commit on several shards. The deciding shard has a local transaction, and each other
 * shard an XA branch.
 *
 * <ol>
 *   <li>Insert the decision row in the local transaction. Its lock tells a {@link TransactionResolver} to wait.
 *   <li>Prepare the branches in parallel. If that fails, the caller rolls everything back.
 *   <li>Commit the local transaction, which is the decision. If that fails, only the decision row shows the outcome, so
 *       the branches are left to a resolver.
 *   <li>Commit the branches in parallel. A resolver commits any that this step misses.
 * </ol>
 *
 * @param parallelRunner runs tasks concurrently, and returns only when all have finished
 */
public record TwoPhaseCommit(
        TransactionId id, TransactionCommands decider, List<Branch> branches, Consumer<List<Runnable>> parallelRunner) {
    /** A branch, and the connection on which it is active. */
    public record Branch(BranchId id, TransactionCommands commands) {}

    public enum State {
        /** The transaction can no longer commit. The caller rolls back its local transaction and its branches. */
        ABORTED,
        /** The decision may be committed. The caller must leave the branches prepared. */
        IN_DOUBT,
        /** The decision is committed, and must be kept because a branch may still be prepared. */
        DECIDED,
        /** Every branch is committed, so the decision row may be deleted. */
        COMPLETED
    }

    /** The state in which the protocol ended, and the error that ended it unless that is {@link State#COMPLETED}. */
    public record Result(State state, @Nullable MysqlException error) {}

    public Result run() {
        State state = State.ABORTED;
        try {
            // Before any prepare, because a resolver rolls back a prepared branch that has no decision row.
            decider.insertDecision(id);
            runOnBranches(branch -> branch.commands().prepareBranch(branch.id()));
            state = State.IN_DOUBT;
            decider.commit();
            state = State.DECIDED;
            runOnBranches(branch -> branch.commands().finishBranch(branch.id(), true));
            return new Result(State.COMPLETED, null);
        } catch (MysqlException e) {
            return new Result(state, e);
        }
    }

    private void runOnBranches(Consumer<Branch> step) {
        AtomicReference<@Nullable MysqlException> failure = new AtomicReference<>();
        parallelRunner.accept(branches.stream()
                .<Runnable>map(branch -> () -> {
                    try {
                        step.accept(branch);
                    } catch (MysqlException e) {
                        failure.set(e);
                    }
                })
                .toList());
        MysqlException error = failure.get();
        if (error != null) {
            throw error;
        }
    }
}

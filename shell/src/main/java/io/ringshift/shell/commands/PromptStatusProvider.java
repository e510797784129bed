package io.ringshift.shell.commands;

import io.ringshift.migrator.Progress;
import io.ringshift.migrator.RebalanceStatus;
import io.ringshift.migrator.sync.SyncStatus;
import io.ringshift.ring.Topology;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.output.TextFormatter;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Provides the job status shown in the prompt: an unfinished rebalance, and running or failed sync jobs. */
public final class PromptStatusProvider {
    private static final int MAX_LISTED_SYNC_JOBS = 2;

    private PromptStatusProvider() {}

    public static List<String> describeActiveJobs(CommandInvocation call) {
        Optional<Topology> topology = call.getStore().find();
        if (topology.isEmpty()) {
            return List.of("no cluster");
        }
        List<String> jobs = new ArrayList<>();
        if (topology.get().getJob() != null) {
            jobs.add("rebalance: "
                    + describeState(RebalanceCommands.createRebalancer(call).getStatus()));
        }
        List<String> syncs = SyncCommands.createSyncService(call).listStatuses().stream()
                .flatMap(job -> describeState(job).map(state -> job.spec().name() + ": " + state).stream())
                .toList();
        jobs.addAll(
                syncs.size() > MAX_LISTED_SYNC_JOBS
                        ? List.of(TextFormatter.formatCount(syncs.size(), "sync job"))
                        : syncs);
        return jobs;
    }

    private static String describeState(RebalanceStatus status) {
        if (status.progress() != null) {
            return describeState(status.progress());
        }
        return status.paused() ? "paused" : status.finished() ? TextFormatter.formatEnum(status.phase()) : "stopped";
    }

    private static Optional<String> describeState(SyncStatus job) {
        return Optional.ofNullable(job.runner())
                .map(runner -> describeState(runner.progress()))
                .or(() -> Optional.ofNullable(job.problem()).map(problem -> "stopped"));
    }

    private static String describeState(Progress progress) {
        return progress.step() + (progress.expectedRows() > 0 ? " " + ProgressLine.getPercent(progress) + "%" : "");
    }
}

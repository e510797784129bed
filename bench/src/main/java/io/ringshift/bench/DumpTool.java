package io.ringshift.bench;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.SlotSet;
import io.ringshift.sandbox.SandboxException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/** The tools that a DBA would otherwise copy with, each set up for a consistent copy of a source that stays in use. */
enum DumpTool {
    MYSQLDUMP("mysqldump", "mysql") {
        @Override
        void copy(BenchEnvironment environment, Map<String, SlotSet> slots, int threads, Path tempDirectory) {
            ParallelTasks.forEach(
                    environment.getTargets(),
                    target -> environment.getSources().forEach(source -> {
                        List<String> dump =
                                buildCommand(source, dumpProgram, "--single-transaction", "--set-gtid-purged=OFF");
                        if (!environment.getInitialSlots(target).isEmpty() || !source.equals(environment.getSource())) {
                            dump.addAll(List.of("--no-create-info", "--skip-add-locks"));
                        }
                        dump.add("--where="
                                + ExpectedTableContents.buildSlotPredicate(
                                        slots.getOrDefault(target.name(), SlotSet.NONE)));
                        dump.add(BenchServer.DATABASE);
                        environment.getTables().forEach(table -> dump.add(table.name()));
                        Subprocesses.runPipeline(
                                List.of(dump, buildCommand(target, loadProgram, BenchServer.DATABASE)));
                    }));
        }
    },

    MYDUMPER("mydumper", "myloader") {
        @Override
        Optional<String> findSkipReason(BenchEnvironment environment, RebalanceLayout layout) {
            return layout == RebalanceLayout.ALL
                    ? super.findSkipReason(environment, layout)
                    : Optional.of("0.10 cannot filter rows");
        }

        @Override
        void copy(BenchEnvironment environment, Map<String, SlotSet> slots, int threads, Path tempDirectory) {
            String tables =
                    environment.getTables().stream().map(SyntheticTable::name).collect(Collectors.joining(","));
            // A table must be in several files, or only one thread works on it.
            int rowsPerFile = Math.max(
                    1000,
                    environment.getTables().stream()
                                    .mapToInt(SyntheticTable::rows)
                                    .sum()
                            / 20);
            run(
                    environment,
                    threads,
                    buildCommand(
                            environment.getSource(),
                            dumpProgram,
                            "--trx-consistency-only",
                            "--rows=" + rowsPerFile,
                            "--tables-list=" + tables,
                            "--outputdir=" + tempDirectory));
            // By default myloader disables the binlog, so its rows would not reach the new shard's replicas.
            run(
                    environment,
                    threads,
                    buildCommand(
                            environment.getTargets().get(0),
                            loadProgram,
                            "--enable-binlog",
                            "--directory=" + tempDirectory));
        }

        private void run(BenchEnvironment environment, int threads, List<String> command) {
            command.addAll(List.of("--threads=" + threads, "--database=" + BenchServer.DATABASE));
            if (environment.usesTls()) {
                command.add("--ssl");
            }
            Subprocesses.runPipeline(List.of(command));
        }
    };

    final String dumpProgram;
    final String loadProgram;

    DumpTool(String dumpProgram, String loadProgram) {
        this.dumpProgram = dumpProgram;
        this.loadProgram = loadProgram;
    }

    String getTitle() {
        return dumpProgram + (this == MYSQLDUMP ? " | " : " + ") + loadProgram;
    }

    /** Returns the reason why this tool must be skipped, if any. */
    Optional<String> findSkipReason(BenchEnvironment environment, RebalanceLayout layout) {
        try {
            List.of(dumpProgram, loadProgram).forEach(environment.getSource().mysql()::program);
            return Optional.empty();
        } catch (SandboxException notInstalled) {
            return Optional.of(String.valueOf(notInstalled.getMessage()));
        }
    }

    /** Copies the rows of {@code slots} to each target, and returns the time used. */
    TimeUsage run(BenchEnvironment environment, Map<String, SlotSet> slots, int threads) throws IOException {
        Path tempDirectory = Files.createTempDirectory("ringshift-bench-");
        try {
            return environment.measureTime(() -> copy(environment, slots, threads, tempDirectory));
        } finally {
            MoreFiles.deleteRecursively(tempDirectory, RecursiveDeleteOption.ALLOW_INSECURE);
        }
    }

    abstract void copy(BenchEnvironment environment, Map<String, SlotSet> slots, int threads, Path tempDirectory);

    private static List<String> buildCommand(BenchServer server, String program, String... arguments) {
        return new ArrayList<>(server.mysql().clientCommand(program, arguments));
    }
}

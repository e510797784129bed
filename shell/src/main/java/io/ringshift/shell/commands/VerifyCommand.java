package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.flag;
import static io.ringshift.shell.cli.OptionSpec.textArgument;

import io.ringshift.migrator.quarantine.Quarantine;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.verify.RowDifference;
import io.ringshift.verify.VerificationResult;
import io.ringshift.worker.operation.VerifyOperation;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;

final class VerifyCommand {
    private static final OptionSpec<String> TABLE = textArgument(
                    "TABLE", "only this table, with its mirror tables and lookup indexes")
            .optional()
            .withValueHint(ClusterNameProvider.TABLES);
    private static final OptionSpec<String> REPAIR =
            flag("--repair", "copy the rows that differ again from their owner, and move misplaced rows");

    private VerifyCommand() {}

    static CommandSpec getCommandSpec() {
        return CommandSpec.of("verify", "Compare copies of rows, and find rows on the wrong shard", VerifyCommand::run)
                .accepting(TABLE, REPAIR)
                .example("orders");
    }

    private static void run(CommandInvocation call) {
        boolean repair = call.has(REPAIR);
        String table = call.getOrNull(TABLE);

        if (repair) {
            // Fails before the confirmation if the cluster does not exist.
            call.getStore().read();
            call.confirm(
                    "This overwrites each copy of a row that differs with the row of its owner, and moves misplaced"
                            + " rows to their owner. Replaced and conflicting rows are saved in " + Quarantine.TABLE
                            + ".");
        }
        LongConsumer progress = ProgressLine.createRowCounter(call.getStderr(), "verify mirrors", new AtomicLong());
        VerifyOperation operation = new VerifyOperation(
                call.getStore(),
                call.getAdminPool(),
                call.getDataSource(false),
                RebalanceCommands.createRebalancer(call),
                progress);
        VerifyOperation.VerifyOutcome outcome =
                RebalanceCommands.reportDifferences(call, () -> operation.run(table, repair));
        VerificationResult verification = outcome.rows();
        List<String> tagProblems = outcome.idProblems();
        if (verification.isSuccessful() && !tagProblems.isEmpty()) {
            call.getOutput().writeField("ok", false);
        } else {
            RebalanceStatusPrinter.printReport(call.getOutput(), verification);
        }
        List<String> problems = new ArrayList<>(tagProblems);
        if (!verification.isSuccessful()) {
            problems.add(0, RebalanceStatusPrinter.describeDifferences(verification));
            verification.differences().stream()
                    .map(difference -> describeRemedy(difference.kind(), repair))
                    .distinct()
                    .forEach(problems::add);
        }
        if (!problems.isEmpty()) {
            throw RingshiftException.differs(
                    verification.isSuccessful() ? ErrorCode.ID_UNSAFE : ErrorCode.VERIFICATION_FAILED,
                    String.join(" ", problems));
        }
    }

    /** Names {@code --repair} only for the kinds that it fixes, and only if it has not just run. */
    private static String describeRemedy(RowDifference.Kind kind, boolean afterRepair) {
        return switch (kind) {
            case MISSING, EXTRA, CHANGED ->
                afterRepair
                        ? "Copies differ again after the repair: stop the process that writes to them, and"
                                + " repeat the command."
                        : "Identify the writer of the copies that differ; 'verify --repair' then copies them again from"
                                + " their owner, and preserves the replaced rows.";
            case MISPLACED ->
                afterRepair
                        ? "Rows are still misplaced: stop the process that writes them, or correct their shard"
                                + " key if no shard owns it."
                        : "'verify --repair' moves misplaced rows to their owner, or to " + Quarantine.TABLE
                                + " if they conflict.";
            case PARENT_KEY ->
                "Delete each row whose parent has another shard key, and insert it again through the"
                        + " driver with its parent's key.";
            case UNROUTABLE ->
                "Delete each unroutable row on its shard, and insert it through the driver with a"
                        + " valid shard key and ID.";
            case DUPLICATE_ID ->
                "For each duplicate ID, delete one of its rows by shard key and ID, and insert it again with a new ID.";
        };
    }
}

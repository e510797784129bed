package io.ringshift.shell.commands;

import io.ringshift.admin.TransactionAdmin;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import java.time.temporal.ChronoUnit;
import java.util.List;

/** The commands for transactions that are in doubt. */
final class InDoubtCommands {
    private InDoubtCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of(
                        "transaction list",
                        "List the transactions that are prepared on a shard and not finished",
                        call -> printListing(
                                call, call.createService(TransactionAdmin::new).list())),
                CommandSpec.of(
                        "transaction resolve",
                        "Commit or roll back each in-doubt transaction, as its decision says",
                        InDoubtCommands::resolveTransactions));
    }

    private static void resolveTransactions(CommandInvocation call) {
        TransactionAdmin.Resolution resolution =
                call.createService(TransactionAdmin::new).resolve();
        call.getOutput()
                .writeField("settled", resolution.settledCount())
                .writeLine("Settled " + TextFormatter.formatCount(resolution.settledCount(), "transaction") + ".");
        printListing(call, resolution.remaining());
        if (!resolution.remaining().transactions().isEmpty()) {
            throw RingshiftException.failed(
                    ErrorCode.TRANSACTION_IN_DOUBT,
                    "Transactions remain in doubt. Make their deciding shards reachable, and run the command again.");
        }
    }

    private static void printListing(CommandInvocation call, TransactionAdmin.Listing listing) {
        call.getOutput()
                .writeArray(
                        "transactions",
                        listing.transactions(),
                        transaction -> JsonFields.of("id", transaction.id().key())
                                .and("started", transaction.id().getStartTime().toString())
                                .and("decidingShard", transaction.id().decidingShard())
                                .and("decision", formatDecision(transaction))
                                .and("preparedOn", transaction.servers()));
        if (listing.transactions().isEmpty() && listing.errors().isEmpty()) {
            call.getOutput().writeLine("No transaction is in doubt.");
        } else if (!listing.transactions().isEmpty()) {
            TablePrinter table =
                    call.getOutput().createTable("ID", "STARTED", "DECIDING SHARD", "DECISION", "PREPARED ON");
            for (TransactionAdmin.InDoubtTransaction transaction : listing.transactions()) {
                table.addRow(
                        transaction.id().key(),
                        transaction.id().getStartTime().truncatedTo(ChronoUnit.SECONDS),
                        transaction.id().decidingShard(),
                        formatDecision(transaction),
                        String.join(", ", transaction.servers()));
            }
            table.flush();
        }
        if (!listing.errors().isEmpty()) {
            throw RingshiftException.failed(
                    ErrorCode.SERVER_UNAVAILABLE, "The list is incomplete. " + String.join(" ", listing.errors()));
        }
    }

    private static String formatDecision(TransactionAdmin.InDoubtTransaction transaction) {
        return transaction.decision() == null ? "unknown" : TextFormatter.formatEnum(transaction.decision());
    }
}

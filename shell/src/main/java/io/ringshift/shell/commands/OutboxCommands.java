package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.argument;
import static io.ringshift.shell.cli.OptionSpec.textOption;

import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.outbox.OutboxAdmin;
import io.ringshift.ring.Topology;
import io.ringshift.shell.cli.Arguments;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;

final class OutboxCommands {
    private static final OptionSpec<UUID> ID = argument(
                    "ID", "the ID of one dead-letter message", OutboxCommands::parseId)
            .optional();
    private static final OptionSpec<String> DESTINATION =
            textOption("--destination", "NAME", "only messages for this destination, as listed by 'outbox status'");

    private OutboxCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of(
                        "outbox init",
                        "Create the outbox tables, and enable writes to broadcast tables",
                        OutboxCommands::initOutbox),
                CommandSpec.of(
                        "outbox status", "Show the pending messages for each destination", OutboxCommands::printStatus),
                RelayCommand.getCommandSpec(),
                CommandSpec.of("outbox dead", "List dead-letter messages", OutboxCommands::listDeadLetters)
                        .accepting(ID, DESTINATION)
                        .example("--destination credit"),
                CommandSpec.of("outbox retry", "Retry dead-letter messages", OutboxCommands::retryDeadLetters)
                        .accepting(ID, DESTINATION)
                        .example("--destination credit"),
                CommandSpec.of(
                                "outbox discard",
                                "Delete dead-letter messages, which unblocks the messages queued after them",
                                OutboxCommands::discardDeadLetters)
                        .accepting(ID, DESTINATION)
                        .rejectIf(
                                args -> !args.has(ID) && !args.has(DESTINATION),
                                "'outbox discard' needs an ID or --destination NAME.")
                        .example("--destination kafka:old-topic"));
    }

    private static UUID parseId(String text) {
        OptionConverters.requireMatch(
                text,
                "\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}",
                "Expected a message ID as listed by 'outbox dead'.");
        return UUID.fromString(text);
    }

    private static void initOutbox(CommandInvocation call) {
        Topology installed = call.createService(DerivedTableAdmin::new).initOutbox(call::printMessage);
        call.getOutput().writeField("epoch", installed.getEpoch()).writeLine("The outbox is ready.");
    }

    private static <T> T withOutboxAdmin(CommandInvocation call, Function<OutboxAdmin, T> work) {
        return call.getDataSource(false).call(dataSource -> work.apply(new OutboxAdmin(dataSource.connect())));
    }

    private static void printStatus(CommandInvocation call) {
        List<OutboxAdmin.QueueStats> queues = withOutboxAdmin(call, OutboxAdmin::getQueueStats);
        Consumer<Object> items = call.getOutput().beginArray("destinations");
        if (queues.isEmpty()) {
            call.getOutput().writeLine("No messages are pending.");
            return;
        }
        TablePrinter table = call.getOutput()
                .createTable("DESTINATION", "READY", "RETRYING", "HELD", "DEAD", "OLDEST", "RELAYS", "ERROR");
        for (OutboxAdmin.QueueStats queue : queues) {
            items.accept(JsonFields.of("destination", queue.destination())
                    .and("ready", queue.ready())
                    .and("retrying", queue.retrying())
                    .and("held", queue.held())
                    .and("dead", queue.dead())
                    .and("oldestMillis", queue.oldest().toMillis())
                    .and("relays", queue.relays())
                    .and("error", queue.error()));
            table.addRow(
                    queue.destination(),
                    queue.ready(),
                    queue.retrying(),
                    queue.held(),
                    queue.dead(),
                    queue.oldest(),
                    queue.relays(),
                    queue.error());
        }
        table.flush();
    }

    private static Predicate<OutboxAdmin.DeadLetter> createDeadLetterFilter(Arguments args) {
        return deadLetter -> args.find(ID).orElse(deadLetter.id()).equals(deadLetter.id())
                && args.find(DESTINATION).orElse(deadLetter.destination()).equals(deadLetter.destination());
    }

    private static void listDeadLetters(CommandInvocation call) {
        withOutboxAdmin(call, outboxAdmin -> {
            Consumer<Object> items = call.getOutput().beginArray("dead");
            TablePrinter table = call.getOutput().createTable("ID", "DESTINATION", "KEY", "SENT", "ATTEMPTS", "ERROR");
            outboxAdmin.forEachDead(createDeadLetterFilter(call), deadLetter -> {
                String sent = deadLetter.sent().truncatedTo(ChronoUnit.SECONDS).toString();
                items.accept(JsonFields.of("id", deadLetter.id().toString())
                        .and("destination", deadLetter.destination())
                        .and("key", deadLetter.key())
                        .and("sent", sent)
                        .and("attempts", deadLetter.attempts())
                        .and("error", deadLetter.error()));
                table.addRow(
                        deadLetter.id().toString(),
                        deadLetter.destination(),
                        deadLetter.key(),
                        sent,
                        deadLetter.attempts(),
                        deadLetter.error());
            });
            table.flush();
            return true;
        });
    }

    private static void retryDeadLetters(CommandInvocation call) {
        long count = withOutboxAdmin(call, outboxAdmin -> outboxAdmin.retry(createDeadLetterFilter(call)));
        call.getOutput()
                .writeField("retried", count)
                .writeLine(TextFormatter.formatCount(count, "dead-letter message") + " will be retried.");
    }

    private static void discardDeadLetters(CommandInvocation call) {
        long count = withOutboxAdmin(
                call,
                outboxAdmin -> outboxAdmin.discard(
                        createDeadLetterFilter(call),
                        matchCount -> call.confirm("This permanently deletes "
                                + TextFormatter.formatCount(matchCount, "dead-letter message")
                                + ". They will never be delivered.")));
        call.getOutput()
                .writeField("discarded", count)
                .writeLine("Deleted " + TextFormatter.formatCount(count, "dead-letter message") + ".");
    }
}

package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.integerOption;
import static io.ringshift.shell.cli.OptionSpec.longOption;
import static io.ringshift.shell.cli.OptionSpec.option;

import io.ringshift.admin.id.GenericIdGenerator;
import io.ringshift.admin.id.IdAdmin;
import io.ringshift.idgen.DatedNumber;
import io.ringshift.idgen.IdType;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.SlotHash;
import io.ringshift.shell.cli.Arguments;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.ResultWriter;
import java.util.List;
import java.util.function.Consumer;

/** {@code id next}. */
final class IdNextCommand {
    private static final long MAX_COUNT = 1_000_000_000;
    private static final int CHARACTERS_PER_WRITE = 8192;

    private static final OptionSpec<Long> COUNT =
            longOption("--count", "the number of IDs", 1, MAX_COUNT).withDefault("1");
    private static final OptionSpec<String> KEY =
            option("--key", "K", "the shard key whose slot a slotted or dated ID encodes", key -> key);
    private static final OptionSpec<String> TABLE = RingCommands.TABLE;
    private static final OptionSpec<Integer> SLOT =
            integerOption("--slot", "the slot number, instead of --key", 0, SlotHash.COUNT - 1);
    private static final OptionSpec<Integer> BUSINESS = integerOption(
                    "--business", "the business type of a dated ID", 0, DatedNumber.MAX_BUSINESS)
            .withDefault("0");

    private IdNextCommand() {}

    static CommandSpec getCommandSpec() {
        return CommandSpec.of("id next", "Generate IDs, one per line", IdNextCommand::run)
                .accepting(IdCommands.TAG, COUNT, KEY, TABLE, SLOT, BUSINESS)
                .rejectIf(args -> args.has(KEY) && args.has(SLOT), "Pass --key or --slot, not both.")
                .rejectIf(
                        args -> args.has(TABLE) && !args.has(KEY),
                        "--table needs --key, because it only selects the key type.")
                .example("invoices --count 5");
    }

    private static void run(CommandInvocation call) {
        IdAdmin ids = call.createService(IdAdmin::new);
        String tag = call.get(IdCommands.TAG);
        IdType type = ids.getTags().get(tag).type();
        IdCommands.rejectOptions(
                call,
                type,
                switch (type) {
                    case SEGMENT, SNOWFLAKE -> List.of(KEY, SLOT, BUSINESS);
                    case SLOTTED -> List.of(BUSINESS);
                    case DATED -> List.of();
                });
        Arguments.rejectIf(
                type == IdType.SLOTTED && !call.has(KEY) && !call.has(SLOT),
                "The IDs of '" + tag + "' encode a slot. Pass --key with the row's shard key, or --slot.");
        int slot = call.has(KEY)
                ? ids.computeSlot(call.getOrNull(TABLE), call.get(KEY))
                : call.find(SLOT).orElse(0);
        int business = call.get(BUSINESS);
        try (GenericIdGenerator generator = GenericIdGenerator.open(ids.getTags(), tag, type, call.get(COUNT))) {
            printIds(call, target -> generator.appender().append(target, slot, business));
        }
    }

    /** Prints IDs as strings in JSON too, because many JSON parsers round numbers above 2^53. */
    private static void printIds(CommandInvocation call, Consumer<StringBuilder> appendId) {
        ResultWriter out = call.getOutput().writeField("tag", call.get(IdCommands.TAG));
        Consumer<Object> items = out.beginArray("ids");
        StringBuilder lines = new StringBuilder();
        try {
            for (long remaining = call.get(COUNT); remaining > 0; remaining--) {
                appendId.accept(lines);
                if (out.isJson()) {
                    String id = lines.toString();
                    lines.setLength(0);
                    items.accept(id);
                } else if (lines.append('\n').length() >= CHARACTERS_PER_WRITE) {
                    flushLines(out, lines);
                }
                ParallelTasks.throwIfInterrupted();
            }
        } finally {
            flushLines(out, lines);
        }
    }

    private static void flushLines(ResultWriter out, StringBuilder lines) {
        if (!lines.isEmpty()) {
            String text = lines.substring(0, lines.length() - 1);
            lines.setLength(0);
            out.writeLine(text);
        }
    }
}

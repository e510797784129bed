package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.argument;
import static io.ringshift.shell.cli.OptionSpec.durationOption;
import static io.ringshift.shell.cli.OptionSpec.longOption;
import static io.ringshift.shell.cli.OptionSpec.option;

import io.ringshift.admin.id.IdAdmin;
import io.ringshift.idgen.IdTag;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.IdType;
import io.ringshift.idgen.ZooKeeperTrust;
import io.ringshift.shell.cli.Arguments;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.cli.ValueHint;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;

final class IdCommands {
    private static final OptionSpec<String> NEW_TAG =
            argument("TAG", "the name of the ID sequence", OptionConverters.createNameParser("tag"));

    static final OptionSpec<String> TAG = NEW_TAG.withValueHint(ClusterNameProvider.TAGS);
    static final ValueHint TYPES =
            new ValueHint.OneOf(Stream.of(IdType.values()).map(IdType::getLabel).toList());

    private static final OptionSpec<IdType> TYPE = option(
                    "--type", "TYPE", "segment, slotted, snowflake or dated", IdType::of)
            .withDefault("segment")
            .withValueHint(TYPES);
    private static final OptionSpec<Long> START =
            longOption("--start", "the first ID", 0, Long.MAX_VALUE).withDefault("1");
    private static final OptionSpec<Long> STEP = longOption(
                    "--step", "the minimum number of IDs that a process reserves at a time", 1, IdTags.MAX_STEP)
            .withDefault(String.valueOf(IdTags.DEFAULT_STEP));
    private static final OptionSpec<Duration> LEASE = durationOption(
                    "--lease", "how far ahead a process reserves time, for snowflake and dated")
            .withDefault(IdTags.DEFAULT_LEASE.toMinutes() + "m");
    private static final OptionSpec<Long> FLOOR = argument(
            "N",
            "the lowest ID that a new range or lease may have",
            OptionConverters.createLongParser(0, Long.MAX_VALUE));

    private static final OptionSpec<Long> LAST_RELEASED_ID =
            argument("N", "the highest ID to release", OptionConverters.createLongParser(0, Long.MAX_VALUE));
    private static final OptionSpec<String> REVOKE = OptionSpec.flag("--revoke", "reject such processes again");

    private IdCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of("id create", "Create an ID sequence", IdCommands::createTag)
                        .accepting(NEW_TAG, TYPE, START, STEP, LEASE)
                        .rule(IdCommands::checkOptions)
                        .example("invoices --start 100000"),
                IdNextCommand.getCommandSpec(),
                IdDecodeCommand.getCommandSpec(),
                CommandSpec.of("id advance", "Advance an ID sequence", IdCommands::advanceTag)
                        .accepting(TAG, FLOOR)
                        .example("invoices 500000"),
                CommandSpec.of(
                        "id record", "Record a ceiling for every ID sequence on the shards", IdCommands::recordTags),
                CommandSpec.of(
                                "id release",
                                "Allow explicit IDs in the ranges of processes that have exited",
                                IdCommands::releaseRanges)
                        .accepting(TAG, LAST_RELEASED_ID)
                        .example("table.orders 500000"),
                CommandSpec.of(
                                "id trust-zookeeper",
                                "Let processes issue IDs without recording them on a shard",
                                IdCommands::setTrust)
                        .accepting(REVOKE)
                        .example("--revoke"),
                CommandSpec.of("id list", "List the ID sequences", IdCommands::listTags));
    }

    private static void checkOptions(Arguments args) {
        IdType type = args.get(TYPE);
        rejectOptions(args, type, type.isTimed() ? List.of(START, STEP) : List.of(LEASE));
    }

    static void rejectOptions(Arguments args, IdType type, List<OptionSpec<?>> options) {
        for (OptionSpec<?> option : options) {
            Arguments.rejectIf(
                    args.has(option),
                    option.name() + " does not apply to an ID sequence of type " + type.getLabel() + ". Remove it.");
        }
    }

    private static void createTag(CommandInvocation call) {
        String tag = call.get(TAG);
        IdType type = call.get(TYPE);
        long start = call.get(START);
        boolean created = call.createService(IdAdmin::new).create(tag, type, start, call.get(STEP), call.get(LEASE));
        String first = type.isTimed() ? "" : ", and starts at " + type.getLowestId(type.getFirstCounterValue(start));
        call.getOutput()
                .writeField("tag", tag)
                .writeField("created", created)
                .writeLine("ID sequence '" + tag + (created ? "' was created" + first + "." : "' already exists."));
    }

    private static void advanceTag(CommandInvocation call) {
        IdTag tag = call.createService(IdAdmin::new).getTags().advance(call.get(TAG), call.get(FLOOR));
        boolean timed = tag.type().isTimed();
        call.getOutput()
                .writeField("tag", tag.name())
                .writeField("reserved", formatReservedId(tag))
                .writeLine("New " + (timed ? "leases" : "ranges") + " of '" + tag.name() + "' start "
                        + describeNextPosition(tag) + ".");
        call.printMessage(
                timed
                        ? "Running applications apply the change within "
                                + TextFormatter.formatDuration(Duration.ofMillis(tag.step() / 10))
                                + ", when they renew their leases."
                        : "Running applications continue to use the ranges that they have reserved.");
    }

    private static void releaseRanges(CommandInvocation call) {
        String tag = call.get(TAG);
        long lastId = call.get(LAST_RELEASED_ID);
        call.createService(IdAdmin::new).release(tag, lastId, call::confirm);
        call.getOutput()
                .writeField("tag", tag)
                .writeLine("Inserts may specify unused IDs of '" + tag + "' up to " + lastId + ".");
    }

    private static void setTrust(CommandInvocation call) {
        boolean granted = !call.has(REVOKE);
        if (granted) {
            call.confirm("IDs will repeat if ZooKeeper is restored from a backup and such a process connects to it"
                    + " before 'cluster recover' has run.");
        }
        new ZooKeeperTrust(call.getStore()).setGranted(granted);
        call.getOutput()
                .writeField("trusted", granted)
                .writeLine("Processes without a shard connection " + (granted ? "may" : "may not") + " issue IDs.");
    }

    /** Returns the highest reserved ID of {@code tag}; new IDs are greater. */
    static String formatReservedId(IdTag tag) {
        return Long.toString(tag.type().getHighestId(tag.reserved()));
    }

    static String describeNextPosition(IdTag tag) {
        return tag.floor().map(time -> "at timestamp " + time + " or later").orElse("above " + formatReservedId(tag));
    }

    private static void recordTags(CommandInvocation call) {
        printTags(call, call.createService(IdAdmin::new).recordAll());
    }

    private static void listTags(CommandInvocation call) {
        printTags(call, new IdTags(call.getStore()).list());
    }

    private static void printTags(CommandInvocation call, List<IdTag> tags) {
        Consumer<Object> items = call.getOutput().beginArray("tags");
        TablePrinter table =
                call.getOutput().createTable("TAG", "TYPE", "START", "STEP", "RESERVED UP TO", "CEILING", "LIMIT");
        for (IdTag tag : tags) {
            IdType type = tag.type();
            boolean timed = type.isTimed();
            String start = Long.toString(type.getLowestId(tag.start()));
            String limit = Long.toString(type.getHighestId(tag.limit()));
            String ceiling = tag.ceiling() == null ? null : Long.toString(type.getHighestId(tag.ceiling()));
            String floor = tag.floor().map(Instant::toString).orElse(null);
            items.accept(JsonFields.of("tag", tag.name())
                    .and("type", type.getLabel())
                    .and("start", timed ? null : start)
                    .and("step", timed ? null : tag.step())
                    .and("reserved", timed ? null : formatReservedId(tag))
                    .and("ceiling", timed ? null : ceiling)
                    .and("limit", timed ? null : limit)
                    .and("leaseMillis", timed ? tag.step() : null)
                    .and("floor", floor));
            String ceilingCell = ceiling == null ? "none" : timed ? "-" : ceiling;
            if (timed) {
                Duration lease = Duration.ofMillis(tag.step());
                table.addRow(tag.name(), type.getLabel(), "-", lease, floor == null ? "-" : floor, ceilingCell, "-");
            } else {
                String step = Long.toString(tag.step());
                table.addRow(tag.name(), type.getLabel(), start, step, formatReservedId(tag), ceilingCell, limit);
            }
        }
        table.flush();
    }
}

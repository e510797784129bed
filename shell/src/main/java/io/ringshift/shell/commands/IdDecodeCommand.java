package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.argument;
import static io.ringshift.shell.cli.OptionSpec.option;

import io.ringshift.admin.id.DecodedId;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.IdType;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.ResultWriter;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** {@code id decode}. */
final class IdDecodeCommand {
    private static final DateTimeFormatter TIME_FORMAT = DateTimeFormatter.ofPattern(
                    "uuuu-MM-dd'T'HH:mm:ss.SSS'Z'", Locale.ROOT)
            .withZone(ZoneOffset.UTC);

    private static final OptionSpec<String> ID = argument("ID", "an ID of any type", DecodedId::requireValid);
    private static final OptionSpec<String> TAG = option(
                    "--tag", "TAG", "the ID sequence that generated it", OptionConverters.createNameParser("tag"))
            .withValueHint(ClusterNameProvider.TAGS);
    private static final OptionSpec<IdType> TYPE = option(
                    "--type", "TYPE", "segment, slotted, snowflake or dated; needs no ZooKeeper", IdType::of)
            .withValueHint(IdCommands.TYPES);

    private IdDecodeCommand() {}

    static CommandSpec getCommandSpec() {
        return CommandSpec.of("id decode", "Show the components of an ID", IdDecodeCommand::run)
                .accepting(ID, TAG, TYPE)
                .rejectIf(args -> args.has(TAG) && args.has(TYPE), "Pass --tag or --type, not both.")
                .rejectIf(
                        args -> !args.has(TAG) && !args.has(TYPE) && !DecodedId.isDated(args.get(ID)),
                        "The type can be inferred only for a dated ID. Pass --tag or --type.")
                .example("30721 --type slotted");
    }

    private static void run(CommandInvocation call) {
        String id = call.get(ID);
        IdType type = call.find(TAG)
                .map(tag -> new IdTags(call.getStore()).get(tag).type())
                .or(() -> call.find(TYPE))
                .orElse(IdType.DATED);
        DecodedId decoded = DecodedId.decode(id, type);
        String shard = decoded.slot() == null ? null : findOwnerName(call, decoded);
        ResultWriter out = call.getOutput().writeField("id", id);
        BiConsumer<String, @Nullable Object> field = (name, value) -> {
            if (value != null) {
                out.writeField(name, value).writeLine(String.format("%-9s %s", name, value));
            }
        };
        field.accept("type", type.getLabel());
        field.accept("time", decoded.time() == null ? null : TIME_FORMAT.format(decoded.time()));
        field.accept("worker", decoded.worker());
        field.accept("sequence", decoded.sequence());
        field.accept("business", decoded.business());
        field.accept("slot", decoded.slot());
        field.accept("shard", shard);
    }

    private static @Nullable String findOwnerName(CommandInvocation call, DecodedId id) {
        try {
            return id.findOwner(call.getStore()).map(Shard::name).orElse(null);
        } catch (RingshiftException e) {
            if (e.kind() == RingshiftException.Kind.INTERRUPTED) {
                throw e;
            }
            call.printMessage("Cannot determine the slot's shard. " + e.getMessage());
            return null;
        }
    }
}

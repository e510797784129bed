package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.durationOption;
import static io.ringshift.shell.cli.OptionSpec.fileOption;
import static io.ringshift.shell.cli.OptionSpec.flag;
import static io.ringshift.shell.cli.OptionSpec.integerOption;
import static io.ringshift.shell.cli.OptionSpec.option;
import static io.ringshift.shell.cli.OptionSpec.textOption;

import com.google.common.base.CharMatcher;
import com.google.common.collect.Maps;
import io.ringshift.outbox.Relay;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.cli.Arguments;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.cli.ValueHint;
import io.ringshift.shell.output.TextFormatter;
import io.ringshift.worker.SqlMessageHandler;
import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.Consumer;

final class RelayCommand {
    private static final OptionSpec<SqlMessageHandler> HANDLER = option(
                    "--handler",
                    "NAME=STATEMENT",
                    "run this statement for each of a handler's messages, binding :key, :body and :id",
                    SqlMessageHandler::parse)
            .repeatable();
    private static final OptionSpec<String> KAFKA =
            textOption("--kafka", "HOST:PORT,...", "deliver to the topics of these brokers");
    private static final OptionSpec<Path> KAFKA_CONFIG = fileOption(
                    "--kafka-config", "properties for Kafka's producer, such as its login")
            .withValueHint(ValueHint.InputFile.validatedBy(RelayCommand::readProperties));
    private static final OptionSpec<Integer> ATTEMPTS = integerOption(
                    "--attempts", "the number of failed attempts before a message is dead-lettered", 1, 1000)
            .withDefault("10");
    private static final OptionSpec<Duration> DELAY = durationOption(
                    "--delay", "the delay before the first retry; it doubles after each failure")
            .withDefault("1s");
    private static final OptionSpec<String> ONCE = flag("--once", "exit when no message is due for delivery");

    /** The options that a worker's relay takes too. */
    static final List<OptionSpec<?>> RELAY_OPTIONS = List.of(HANDLER, KAFKA, KAFKA_CONFIG, ATTEMPTS, DELAY);

    private RelayCommand() {}

    static CommandSpec getCommandSpec() {
        return CommandSpec.of("outbox relay", "Deliver messages until stopped", RelayCommand::run)
                .accepting(RELAY_OPTIONS)
                .accepting(ONCE)
                .example("--kafka kafka1:9092");
    }

    static Consumer<Relay.Builder> createRelayConfigurer(Arguments args) {
        Map<String, String> kafka = new HashMap<>(
                args.find(KAFKA_CONFIG).map(RelayCommand::readProperties).orElse(Map.of()));
        args.find(KAFKA).ifPresent(brokers -> kafka.put("bootstrap.servers", brokers));
        return relay -> {
            relay.retry(args.get(ATTEMPTS), args.get(DELAY));
            args.getAll(HANDLER).forEach(handler -> relay.handle(handler.name(), handler));
            if (args.has(KAFKA) || args.has(KAFKA_CONFIG)) {
                relay.kafka(kafka);
            }
        };
    }

    private static void run(CommandInvocation call) {
        Consumer<Relay.Builder> settings = createRelayConfigurer(call);
        long delivered = call.getDataSource(false).call(dataSource -> {
            Relay.Builder relay = Relay.connecting(dataSource::connect);
            settings.accept(relay);
            return call.has(ONCE) ? relay.drain() : runUntilStopped(call, relay);
        });
        call.getOutput()
                .writeField("delivered", delivered)
                .writeLine("Delivered " + TextFormatter.formatCount(delivered, "message") + ".");
    }

    private static long runUntilStopped(CommandInvocation call, Relay.Builder builder) throws SQLException {
        try (Relay relay = builder.start()) {
            call.setResumeHint("Undelivered messages stay queued for the next relay.");
            call.printMessage("Relaying. Ctrl-C stops it.");
            for (long reportedCount = 0; ; ParallelTasks.sleep(1000)) {
                if (relay.delivered() > reportedCount) {
                    reportedCount = relay.delivered();
                    call.getStderr()
                            .showProgress("relay", "relay: " + TextFormatter.formatCount(reportedCount, "message"));
                }
            }
        }
    }

    private static Map<String, String> readProperties(Path file) {
        Properties properties = new Properties();
        try {
            properties.load(new StringReader(CharMatcher.is('\uFEFF').trimLeadingFrom(Files.readString(file))));
        } catch (IOException | IllegalArgumentException e) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_FILE,
                    "The file " + file + " cannot be read as properties in UTF-8 ("
                            + e.getClass().getSimpleName() + ").");
        }
        return Maps.fromProperties(properties);
    }
}

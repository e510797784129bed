package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.flag;
import static io.ringshift.shell.cli.OptionSpec.option;

import com.google.common.net.HostAndPort;
import io.ringshift.connectors.mysql.throttle.MonitoredReplica;
import io.ringshift.connectors.mysql.throttle.ThrottleConfig;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.shell.cli.Arguments;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionConverters;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.function.LongFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** {@code rebalance throttle}: shows and changes the throttle limits of jobs. */
final class ThrottleCommand {
    private static final OptionSpec<Long> ROWS = option(
            "--rows",
            "N",
            "maximum rows copied or deleted per second, or off",
            allowOff(OptionConverters.createLongParser(1, 1_000_000_000)));
    private static final OptionSpec<Long> BYTES = option(
            "--bytes",
            "SIZE",
            "maximum bytes copied per second, such as 20MB, or off",
            allowOff(ThrottleCommand::parseSize));
    private static final OptionSpec<Long> MAX_LAG = option(
            "--max-lag",
            "TIME",
            "pause while a monitored replica's lag exceeds this, or off",
            allowOff(ThrottleCommand::parseLagMillis));
    private static final OptionSpec<Long> MAX_THREADS = option(
            "--max-threads",
            "N",
            "pause while a shard has more running threads than this, or off",
            allowOff(OptionConverters.createLongParser(4, 100_000)));
    private static final OptionSpec<Long> KEEP_PERCENT = option(
            "--keep",
            "PERCENT",
            "throttle so that applications keep this percentage of their throughput, or off",
            allowOff(OptionConverters.createLongParser(1, 95)));
    private static final OptionSpec<String> WATCH = option(
                    "--watch",
                    "URL",
                    "a replica to monitor, in the format of a shard URL",
                    ShardConnectionOptions.URL.converter())
            .repeatable();
    private static final OptionSpec<String> UNWATCH = option(
                    "--unwatch", "HOST:PORT", "a replica to stop monitoring", ThrottleCommand::parseAddress)
            .repeatable();
    private static final OptionSpec<String> RESET = flag("--reset", "start from the defaults");

    private ThrottleCommand() {}

    static CommandSpec getCommandSpec() {
        return CommandSpec.of("rebalance throttle", "Show or change the throttle limits of jobs", ThrottleCommand::run)
                .accepting(ROWS, BYTES, MAX_LAG, MAX_THREADS, KEEP_PERCENT, WATCH)
                .accepting(ShardConnectionOptions.PASSWORD_OPTIONS)
                .accepting(UNWATCH, RESET)
                .rule(ThrottleCommand::parseReplicas)
                .example("--rows 5000 --watch mysql://admin@replica0:3306/shop --max-lag 5s");
    }

    private static Function<String, Long> allowOff(Function<String, Long> converter) {
        return value -> {
            try {
                return value.equalsIgnoreCase("off") ? ThrottleConfig.OFF : converter.apply(value);
            } catch (IllegalArgumentException e) {
                throw new IllegalArgumentException(e.getMessage() + " For no limit, pass 'off'.", e);
            }
        };
    }

    private static long parseSize(String value) {
        Matcher parts = Pattern.compile("([0-9]{1,9}(?:\\.[0-9]{1,3})?)(?:([kmg])(i?))?b?")
                .matcher(value.toLowerCase(Locale.ROOT));
        if (parts.matches()) {
            double unit = parts.group(2) == null
                    ? 1
                    : Math.pow(parts.group(3).isEmpty() ? 1000 : 1024, "kmg".indexOf(parts.group(2)) + 1);
            long bytes = Math.round(Double.parseDouble(parts.group(1)) * unit);
            if (bytes >= 1000) {
                return bytes;
            }
        }
        throw new IllegalArgumentException("Expected a size of at least 1kB, such as 500kB or 20MB.");
    }

    private static long parseLagMillis(String value) {
        long millis = OptionConverters.parseDuration(value).toMillis();
        if (millis == 0 || millis % 1000 != 0) {
            throw new IllegalArgumentException(
                    "Replicas report their lag in whole seconds, so the value must be a whole number of"
                            + " seconds, at least 1s.");
        }
        return millis;
    }

    private static String parseAddress(String value) {
        if (value.contains("/") || value.contains("@")) {
            return MysqlUrl.parse(value).getAddress();
        }
        return HostAndPort.fromString(OptionConverters.parseText(value))
                .withDefaultPort(3306)
                .toString();
    }

    private static List<MonitoredReplica> parseReplicas(Arguments args) {
        Arguments.rejectIf(
                !args.has(WATCH)
                        && ShardConnectionOptions.PASSWORD_OPTIONS.stream().anyMatch(args::has),
                "--password-env and --password-file require --watch.");
        return args.getAll(WATCH).stream()
                .map(url -> ShardConnectionOptions.buildShard(args, "replica", url, 0, ""))
                .map(access -> new MonitoredReplica(access.url(), access.passwordEnv(), access.passwordFile()))
                .toList();
    }

    private static void run(CommandInvocation call) {
        ThrottleConfig limits = RebalanceCommands.createRebalancer(call)
                .updateThrottleConfig(currentLimits -> applyOptions(currentLimits, call));
        List<String> replicas =
                limits.replicas().stream().map(MonitoredReplica::getAddress).toList();
        call.getOutput()
                .writeField("rowsPerSecond", toNullIfOff(limits.rowsPerSecond()))
                .writeField("bytesPerSecond", toNullIfOff(limits.bytesPerSecond()))
                .writeField("maxLagMillis", toNullIfOff(limits.maxLagMillis()))
                .writeField("maxThreads", toNullIfOff(limits.maxThreads()))
                .writeField("keptPercent", toNullIfOff(limits.keptPercent()))
                .writeField("replicas", replicas);
        TablePrinter table = call.getOutput()
                .createTable("Rows per second", formatLimit(limits.rowsPerSecond(), TextFormatter::formatNumber));
        table.addRow("Bytes per second", formatLimit(limits.bytesPerSecond(), TextFormatter::formatBytes));
        table.addRow("Max threads running", formatLimit(limits.maxThreads(), TextFormatter::formatNumber));
        table.addRow(
                "Max replica lag",
                formatLimit(limits.maxLagMillis(), millis -> TextFormatter.formatDuration(Duration.ofMillis(millis))));
        table.addRow("Throughput kept", formatLimit(limits.keptPercent(), percent -> percent + "%"));
        table.addRow("Monitored replicas", replicas.isEmpty() ? "none" : String.join(", ", replicas));
        table.flush();
    }

    private static ThrottleConfig applyOptions(ThrottleConfig currentLimits, Arguments args) {
        ThrottleConfig limits = args.has(RESET) ? ThrottleConfig.DEFAULT : currentLimits;
        for (String address : args.getAll(UNWATCH)) {
            limits = limits.withoutReplica(address);
        }
        for (MonitoredReplica replica : parseReplicas(args)) {
            limits = limits.withReplica(replica);
        }
        return limits.withKeptPercent(args.find(KEEP_PERCENT).orElse(limits.keptPercent()))
                .withRates(
                        args.find(ROWS).orElse(limits.rowsPerSecond()),
                        args.find(BYTES).orElse(limits.bytesPerSecond()))
                .withBackOff(
                        args.find(MAX_LAG).orElse(limits.maxLagMillis()),
                        args.find(MAX_THREADS).orElse(limits.maxThreads()));
    }

    private static @Nullable Long toNullIfOff(long limit) {
        return limit == ThrottleConfig.OFF ? null : limit;
    }

    private static String formatLimit(long limit, LongFunction<String> format) {
        return limit == ThrottleConfig.OFF ? "no limit" : format.apply(limit);
    }
}

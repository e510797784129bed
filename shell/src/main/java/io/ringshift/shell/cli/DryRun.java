package io.ringshift.shell.cli;

import static java.util.stream.Collectors.joining;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TerminalCapabilities;
import io.ringshift.shell.output.TextFormatter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/** Checks a whole batch and runs none of it. It reads the files that the batch names, and ZooKeeper, but no shard. */
final class DryRun {
    private final CommandRunner runner;
    private final List<Finding> problems = new ArrayList<>();
    private final List<Finding> warnings = new ArrayList<>();
    private final Set<Path> outputFiles = new HashSet<>();
    private final Set<String> definedNames = new HashSet<>();
    private final Map<List<Object>, Optional<Collection<String>>> existingNamesCache = new HashMap<>();

    private record Finding(int line, String message) {
        JsonFields toJsonFields() {
            return JsonFields.of("line", line).and("message", SecretMasker.maskSecrets(message));
        }
    }

    DryRun(CommandRunner runner) {
        this.runner = runner;
    }

    void run(Arguments arguments) {
        Arguments.rejectIf(
                !arguments.has(GlobalOptions.FILE) && TerminalCapabilities.isStdinTerminal(),
                "--dry-run requires a batch file. Pass -f FILE.");
        BatchSource batch = BatchSource.read(arguments.find(GlobalOptions.FILE).orElse(BatchSource.STANDARD_INPUT));
        Variables variables = Variables.of(arguments);
        ParsedBatch script = ParsedBatch.parse(runner.catalog, batch, arguments, variables);
        script.syntaxErrors.forEach(syntaxError -> problems.add(new Finding(
                syntaxError.sourceLine().number(),
                String.valueOf(syntaxError.error().getMessage()))));
        for (ParsedBatch.ParsedCommand step : script.commands) {
            if (step.line().arguments().getCommandName().equals(BuiltinCommands.EXIT)
                    || problems.size() >= ParsedBatch.MAX_ERRORS) {
                break;
            }
            check(step.line());
            if (!variables.isInUse() && step.words().stream().anyMatch(word -> word.contains("${"))) {
                addWarning(step.line(), "'${' is not expanded, because there is no 'set' and no --var.");
            }
        }
        printReport(script, batch.source());
    }

    private boolean isFindingLimitReached() {
        return Math.max(problems.size(), warnings.size()) >= ParsedBatch.MAX_ERRORS;
    }

    private void addWarning(SourceLine line, String message) {
        if (!isFindingLimitReached()) {
            warnings.add(new Finding(line.number(), message));
        }
    }

    private void check(SourceLine line) {
        Arguments arguments = line.arguments();
        for (OptionSpec<?> parameter :
                runner.catalog.find(arguments.getCommandName()).orElseThrow().parameters()) {
            for (String value : arguments.getRawValues(parameter).toList()) {
                try {
                    check(line, parameter.valueHint(), value);
                } catch (RingshiftException e) {
                    if (e.kind() == RingshiftException.Kind.INTERRUPTED) {
                        throw e;
                    }
                    problems.add(new Finding(line.number(), String.valueOf(e.getMessage())));
                }
            }
        }
    }

    private void check(SourceLine line, ValueHint valueHint, String value) {
        if (valueHint instanceof ValueHint.OutputFile) {
            Path file = toAbsolutePath(value);
            Path directory = file.getParent();
            if (directory == null || !Files.isDirectory(directory) || Files.isDirectory(file)) {
                throw RingshiftException.usage(
                        ErrorCode.IO_ERROR, "Cannot write " + value + ". Specify a file in an existing directory.");
            }
            outputFiles.add(file);
        } else if (valueHint instanceof ValueHint.InputFile read) {
            if (!outputFiles.contains(toAbsolutePath(value))) {
                definedNames.addAll(read.names().apply(OptionConverters.parsePath(value)));
            }
        } else if (valueHint instanceof ValueHint.ClusterObject objectHint && objectHint.inZooKeeper()) {
            if (!definedNames.contains(value)) {
                checkName(line, objectHint, value);
            }
        } else {
            definedNames.add(value);
        }
    }

    private static Path toAbsolutePath(String file) {
        return OptionConverters.parsePath(file).toAbsolutePath().normalize();
    }

    /**
     * Warns if {@code name} does not exist. This is not an error: some commands accept a removed name, and an earlier
     * line may create a name implicitly.
     */
    private void checkName(SourceLine line, ValueHint.ClusterObject objectHint, String name) {
        Arguments lineArguments = line.arguments();
        Optional<Collection<String>> names = existingNamesCache.computeIfAbsent(
                List.of(
                        objectHint,
                        lineArguments.find(GlobalOptions.ZK),
                        lineArguments.has(GlobalOptions.SANDBOX),
                        lineArguments.find(GlobalOptions.CLUSTER)),
                unused -> readNames(line, objectHint));
        if (!isFindingLimitReached() && names.isPresent() && !names.get().contains(name)) {
            List<String> known = new ArrayList<>(names.get());
            known.addAll(definedNames);
            addWarning(
                    line,
                    "There is no " + objectHint.noun() + " '" + SecretMasker.maskAndTruncate(name)
                            + "', and no earlier line creates it." + CommandCatalog.suggestIdentifier(name, known));
        }
    }

    private Optional<Collection<String>> readNames(SourceLine line, ValueHint.ClusterObject objectHint) {
        try {
            return Optional.of(CommandInvocation.run(runner, line.arguments(), objectHint.names()));
        } catch (RingshiftException e) {
            if (e.kind() == RingshiftException.Kind.INTERRUPTED) {
                throw e;
            }
            addWarning(line, "The names of " + objectHint.noun() + "s are not checked. " + e.getMessage());
            return Optional.empty();
        }
    }

    private void printReport(ParsedBatch script, String source) {
        ResultWriter out = runner.out.writeField("ok", problems.isEmpty());
        Consumer<Object> commands = out.beginArray("commands");
        TablePrinter table = out.createTable("LINE", "COMMAND");
        for (ParsedBatch.ParsedCommand step : script.commands) {
            String command = SecretMasker.maskSecrets(
                    step.words().stream().map(ShellTokenizer::quote).collect(joining(" ")));
            commands.accept(JsonFields.of("line", step.line().number()).and("command", command));
            table.addRow(String.valueOf(step.line().number()), command);
        }
        table.flush();
        out.writeLine("");
        printReport("warnings", "warn  ", warnings);
        printReport("problems", "FAIL  ", problems);
        if (isFindingLimitReached()) {
            out.writeLine("The list is truncated at " + ParsedBatch.MAX_ERRORS + " findings; there may be more.");
        }
        if (!problems.isEmpty()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_FILE,
                    "Found " + TextFormatter.formatCount(problems.size(), "error") + " in " + source
                            + ", the first in line " + problems.get(0).line() + ". No command was run.");
        }
        out.writeLine("Checked " + TextFormatter.formatCount(script.commands.size(), "command") + " of " + source
                + ": no errors"
                + (warnings.isEmpty() ? "" : ", " + TextFormatter.formatCount(warnings.size(), "warning"))
                + ". No command was run.");
    }

    private void printReport(String field, String label, List<Finding> findings) {
        findings.sort(Comparator.comparingInt(Finding::line));
        runner.out.writeArray(field, findings, Finding::toJsonFields);
        for (Finding finding : findings) {
            runner.out.writeLine(label + "Line " + finding.line() + ": "
                    + SecretMasker.maskSecrets(finding.message()).replace("\n", "\n      "));
        }
    }
}

package io.ringshift.shell.cli;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.cli.ShellTokenizer.Statement;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** A fully parsed batch: the commands with variables expanded, and the syntax errors. */
final class ParsedBatch {
    static final int MAX_ERRORS = 100;

    private static final Pattern SET_COMMAND = Pattern.compile("(?iU)\\s*+set\\s");
    private static final Pattern BLANK_AFTER_BACKSLASH = Pattern.compile("\\\\[ \t]++$");

    final List<ParsedCommand> commands = new ArrayList<>();
    final List<SyntaxError> syntaxErrors = new ArrayList<>();

    private final CommandCatalog catalog;

    /** A command and its words. */
    record ParsedCommand(SourceLine line, List<String> words) {}

    /** A rejected line. The arguments of {@code sourceLine} contain only the inherited options. */
    record SyntaxError(SourceLine sourceLine, String text, RingshiftException error) {}

    private ParsedBatch(CommandCatalog catalog) {
        this.catalog = catalog;
    }

    static ParsedBatch parse(CommandCatalog catalog, BatchSource batch, Arguments outerArguments, Variables variables) {
        ParsedBatch script = new ParsedBatch(catalog);
        script.add(batch, outerArguments, variables);
        return script;
    }

    List<SourceLine> getSourceLines() {
        return commands.stream().map(ParsedCommand::line).toList();
    }

    private void add(BatchSource batch, Arguments outerArguments, Variables variables) {
        List<Statement> statements = ShellTokenizer.splitStatements(batch.text());
        variables.beginBatch(statements.stream()
                .anyMatch(statement -> SET_COMMAND.matcher(statement.text()).lookingAt()));
        if (statements.isEmpty() && !batch.source().isEmpty()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_FILE,
                    "There is no command in " + batch.source() + ". Check that the input is not empty or truncated.");
        }
        for (Statement statement : statements) {
            SourceLine sourceLine = new SourceLine(outerArguments, batch.source(), statement.line());
            try {
                add(ShellTokenizer.split(statement.text(), variables), sourceLine, variables);
            } catch (RingshiftException e) {
                syntaxErrors.add(new SyntaxError(sourceLine, statement.text(), addSyntaxHint(e, statement.text())));
            }
            if (syntaxErrors.size() >= MAX_ERRORS) {
                return;
            }
        }
        if (syntaxErrors.isEmpty() && !batch.source().isEmpty()) {
            variables.requireAllUsed(batch.source());
        }
    }

    private void add(List<String> words, SourceLine sourceLine, Variables variables) {
        Arguments arguments = CommandLineParser.parse(catalog, words).inheritGlobalOptions(sourceLine.arguments());
        ParsedCommand command =
                new ParsedCommand(new SourceLine(arguments, sourceLine.source(), sourceLine.number()), words);
        if (arguments.getCommandName().equals(Variables.SET)) {
            variables.set(arguments.get(Variables.ASSIGNMENT));
            return;
        }
        if (!arguments.getCommandName().isEmpty()) {
            commands.add(command);
            return;
        }
        Path file = arguments
                .find(GlobalOptions.FILE)
                .orElseThrow(() -> RingshiftException.usage(
                        ErrorCode.UNKNOWN_COMMAND,
                        "The line has options but no command. An option applies only to its own line."));
        Arguments.rejectIf(
                !sourceLine.source().isEmpty() || file.equals(BatchSource.STANDARD_INPUT),
                "A batch file cannot run another batch file. Put the commands into one file.");
        if (arguments.has(GlobalOptions.DRY_RUN)) {
            commands.add(command);
        } else {
            add(BatchSource.read(file), arguments, Variables.of(arguments));
        }
    }

    /**
     * Explains causes that are not visible in the reported line: whitespace after a backslash, or a multi-line command.
     */
    private static RingshiftException addSyntaxHint(RingshiftException error, String text) {
        if (BLANK_AFTER_BACKSLASH.matcher(text).find()) {
            return RingshiftException.usage(
                    ErrorCode.SYNTAX_ERROR,
                    "A space follows the backslash at the end of a line, so the line is not continued."
                            + " Delete the space.");
        }
        long lines = text.lines().count();
        return lines > 1
                ? RingshiftException.usage(
                        error.getErrorCode(), error.getMessage() + "\nThe command spans " + lines + " lines.")
                : error;
    }
}

package io.ringshift.shell.cli;

import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.ResultWriter;
import io.ringshift.shell.output.TablePrinter;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Properties;

/** Built-in commands: {@code help}, {@code set}, {@code version} and {@code exit}. */
final class BuiltinCommands {
    static final String NAME = "help";
    static final String VERSION = "version";
    static final String EXIT = "exit";
    static final OptionSpec<String> TOPIC = createWordArgument("COMMAND", "a command, or a command group");

    private static final OptionSpec<String> SECOND_WORD = createWordArgument("WORD", "the subcommand");

    private BuiltinCommands() {}

    private static OptionSpec<String> createWordArgument(String name, String description) {
        return OptionSpec.argument(name, description, word -> word.toLowerCase(Locale.ROOT))
                .optional();
    }

    static List<CommandSpec> createCommands() {
        return List.of(
                CommandSpec.of(NAME, "List the commands, or show the help for one", BuiltinCommands::showHelp)
                        .accepting(TOPIC, SECOND_WORD)
                        .example("shard add"),
                Variables.createCommand(),
                CommandSpec.of(VERSION, "Show the version", BuiltinCommands::showVersion),
                CommandSpec.of(EXIT, "Exit the interactive shell, or end a batch file", call -> {}));
    }

    private static void showHelp(CommandInvocation call) {
        CommandCatalog catalog = call.getCatalog();
        ResultWriter out = call.getOutput();
        String topic =
                (call.find(TOPIC).orElse("") + " " + call.find(SECOND_WORD).orElse("")).strip();
        List<CommandSpec> commands = topic.isEmpty()
                ? catalog.commands()
                : catalog.find(topic).map(List::of).orElseGet(() -> catalog.findByGroup(topic));
        if (commands.isEmpty()) {
            throw catalog.createUnknownCommandError(topic);
        }
        out.writeArray("commands", commands, BuiltinCommands::toJsonFields);
        if (commands.size() == 1) {
            printCommandHelp(out, commands.get(0));
            return;
        }
        if (topic.isEmpty()) {
            out.writeLine("""
                    ringshift shards and rebalances MySQL online. Run 'demo' for an example.

                    Usage: ringshift COMMAND   one command
                           ringshift -f FILE   a batch file
                           ringshift           the interactive shell, or commands from standard input
                    """);
        }
        TablePrinter table = out.createTable("COMMAND", "DESCRIPTION");
        commands.forEach(command -> table.addRow(command.name(), command.summary()));
        table.flush();
        if (topic.isEmpty()) {
            printParameters(out, "GLOBAL OPTION", GlobalOptions.ALL);
        }
        out.writeLine("\n'help COMMAND' shows a command's options and an example.");
    }

    private static JsonFields toJsonFields(CommandSpec command) {
        return JsonFields.of("name", command.name())
                .and("summary", command.summary())
                .and("usage", command.formatUsage())
                .and("example", command.example());
    }

    private static void printCommandHelp(ResultWriter out, CommandSpec command) {
        out.writeLine(command.summary() + ".\n\nUsage: " + command.formatUsage());
        if (!command.parameters().isEmpty()) {
            printParameters(out, "PARAMETER", command.parameters());
        }
        List<List<String>> sections = CommandHelp.getSections(command.name()).entrySet().stream()
                .map(section -> List.of(
                        Objects.requireNonNull(CommandHelp.HEADINGS.get(section.getKey())),
                        section.getValue().replace('`', '\'')))
                .toList();
        if (!sections.isEmpty()) {
            out.writeLine("");
            TablePrinter.print(out::writeLine, sections);
        }
        out.writeLine("\nExample: " + command.example());
    }

    private static void printParameters(ResultWriter out, String heading, List<OptionSpec<?>> parameters) {
        out.writeLine("");
        TablePrinter table = out.createTable(heading, "DESCRIPTION");
        parameters.forEach(parameter -> table.addRow(parameter.formatSyntax(), parameter.formatDescription()));
        table.flush();
    }

    private static void showVersion(CommandInvocation call) {
        Properties build = new Properties();
        // Maven puts this file into the jar; classes that run from a directory have none.
        try (InputStream file = BuiltinCommands.class.getResourceAsStream(
                "/META-INF/maven/io.ringshift/ringshift-shell/pom.properties")) {
            if (file != null) {
                build.load(file);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        String version = build.getProperty("version", "unpackaged");
        call.getOutput().writeField("version", version).writeLine("ringshift " + version);
    }
}

package io.ringshift.shell.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Maps;
import com.sun.source.tree.BinaryTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.ConditionalExpressionTree;
import com.sun.source.tree.ExpressionTree;
import com.sun.source.tree.LiteralTree;
import com.sun.source.tree.ParenthesizedTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreeScanner;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.JavaCompiler;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;

/** No message in any module's main source names a command or an option that the shell's parser rejects. */
class QuotedCommandsTest {
    /** Stands for an expression within a concatenation. Like NAME or URL, it is accepted as any value. */
    private static final String PLACEHOLDER = "VALUE";

    private static final Pattern QUOTED_TEXT =
            Pattern.compile("(?<prefix>(?:\\b[Rr]un )?)(?<!\\w)'(?<text>[a-z][^']*)'");
    /** An option that follows the name of a MySQL client is that program's. */
    private static final Pattern OPTION = Pattern.compile("(?<=[ (])(?<!mysql |mysqldump )--[a-z][a-z-]*");

    private static final int MAX_VARIANTS = 64;

    /** The real commands. A message may leave out required arguments, and may have placeholders as values. */
    private static final CommandCatalog CATALOG = new CommandCatalog(ParserTest.CATALOG.commands().stream()
            .map(verb -> new CommandSpec(
                    verb.name(),
                    verb.summary(),
                    verb.parameters().stream()
                            .<OptionSpec<?>>map(QuotedCommandsTest::relaxParameter)
                            .toList(),
                    verb.example(),
                    arguments -> {},
                    verb.action()))
            .toList());

    private static final Set<String> OPTION_NAMES = Stream.concat(
                    GlobalOptions.ALL.stream(), CATALOG.commands().stream().flatMap(verb -> verb.parameters().stream()))
            .map(OptionSpec::name)
            .collect(Collectors.toSet());

    private static OptionSpec<Object> relaxParameter(OptionSpec<?> parameter) {
        return new OptionSpec<>(
                parameter.name(),
                parameter.placeholder(),
                parameter.description(),
                value -> value.matches(".*[A-Z].*")
                        ? value
                        : parameter.converter().apply(value),
                parameter.cardinality() == OptionSpec.Cardinality.ONCE
                        ? OptionSpec.Cardinality.AT_MOST_ONCE
                        : parameter.cardinality(),
                parameter.defaultValue(),
                parameter.valueHint());
    }

    @Test
    void everyQuotedCommandAndOptionParses() throws IOException {
        Map<String, String> filesByMessage = readMessages();

        assertThat(filesByMessage.keySet().stream().flatMap(QuotedCommandsTest::findCommands))
                .hasSizeGreaterThan(100)
                .contains("shard weight VALUE 0", "rebalance resume --budget TIME");
        assertThat(filesByMessage.entrySet().stream()
                        .flatMap(entry -> findErrors(entry.getKey()).map(error -> entry.getValue() + ": " + error))
                        .distinct())
                .isEmpty();
    }

    @Test
    void unknownCommandsOptionsAndValuesAreFound() {
        assertThat(findErrors("Run 'rebalance pause --budget 1s', then 'shard drop VALUE'. Run 'frobnicate' or"
                        + " 'shard weight s1 heavy', or pass --force-it. It's not 'shard list'."))
                .hasSize(5);
    }

    private static Stream<String> findCommands(String message) {
        return QUOTED_TEXT
                .matcher(message)
                .results()
                .filter(match -> !match.group(1).isEmpty()
                        || CATALOG.getFirstWords().contains(match.group(2).split(" ", 2)[0]))
                .map(match -> completeCommand(match.group(2)))
                .filter(command -> CATALOG.findByGroup(command).isEmpty());
    }

    /** An expression right after a word adds further words. A last option may be named without its value. */
    private static String completeCommand(String quotedText) {
        String command = quotedText.replaceAll("(?<=[a-z])" + PLACEHOLDER, "").strip();
        boolean lacksValue = CATALOG.commands().stream()
                .filter(verb -> command.startsWith(verb.name() + " "))
                .flatMap(verb -> verb.parameters().stream())
                .anyMatch(option -> option.isOption() && !option.isFlag() && command.endsWith(" " + option.name()));
        return lacksValue ? command + " " + PLACEHOLDER : command;
    }

    private static Stream<String> findErrors(String message) {
        // Text that is no sentence may be another program's command line.
        String prose = message.matches("(?s).*\\.( .*)?") ? message.replaceAll("'[^' ]+ [^']*'", "") : "";
        Stream<String> unknownOptions = OPTION.matcher(prose)
                .results()
                .map(MatchResult::group)
                .filter(option -> !OPTION_NAMES.contains(option))
                .map(option -> "unknown option " + option);
        return Stream.concat(unknownOptions, findCommands(message).flatMap(command -> {
            try {
                CommandLineParser.parse(CATALOG, ShellTokenizer.split(command));
                return Stream.empty();
            } catch (RingshiftException e) {
                return Stream.of("'" + command + "': " + e.getMessage());
            }
        }));
    }

    /** Each string literal, and each concatenation with one, with the name of its file. */
    private static Map<String, String> readMessages() throws IOException {
        List<Path> sources;
        try (Stream<Path> files = Files.walk(Path.of(".."))) {
            sources = files.filter(file -> file.toString().matches("\\.\\./(?!bench/)[a-z/]+/src/main/java/.*\\.java"))
                    .toList();
        }
        Map<String, String> filesByMessage = new TreeMap<>();
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        try (StandardJavaFileManager fileManager = compiler.getStandardFileManager(null, null, UTF_8)) {
            JavacTask task = (JavacTask) compiler.getTask(
                    null, fileManager, null, null, null, fileManager.getJavaFileObjectsFromPaths(sources));
            for (CompilationUnitTree unit : task.parse()) {
                List<String> messages = new ArrayList<>();
                new MessageScanner().scan(unit, messages);
                String file =
                        Path.of(unit.getSourceFile().getName()).getFileName().toString();
                messages.forEach(message -> filesByMessage.put(message, file));
            }
        }
        return filesByMessage;
    }

    private static final class MessageScanner extends TreeScanner<Void, List<String>> {
        @Override
        public Void visitLiteral(LiteralTree literal, List<String> messages) {
            expand(literal, messages).forEach(variant -> messages.add(variant.text()));
            return null;
        }

        @Override
        public Void visitBinary(BinaryTree binary, List<String> messages) {
            if (binary.getKind() != Tree.Kind.PLUS) {
                return super.visitBinary(binary, messages);
            }
            expand(binary, messages).forEach(variant -> messages.add(variant.text()));
            return null;
        }

        /** The texts that {@code tree} can have, with both branches of each conditional. */
        private List<Variant> expand(ExpressionTree tree, List<String> messages) {
            if (tree instanceof LiteralTree literal) {
                return List.of(
                        new Variant(String.valueOf(literal.getValue()).replaceAll("%,?[sd]", PLACEHOLDER), Map.of()));
            }
            if (tree instanceof ParenthesizedTree parenthesized) {
                return expand(parenthesized.getExpression(), messages);
            }
            if (tree instanceof ConditionalExpressionTree conditional) {
                return Stream.of(true, false)
                        .flatMap(branch -> combine(
                                List.of(new Variant(
                                        "", Map.of(conditional.getCondition().toString(), branch))),
                                expand(
                                        branch ? conditional.getTrueExpression() : conditional.getFalseExpression(),
                                        messages))
                                .stream())
                        .toList();
            }
            if (tree instanceof BinaryTree binary && binary.getKind() == Tree.Kind.PLUS) {
                return combine(expand(binary.getLeftOperand(), messages), expand(binary.getRightOperand(), messages));
            }
            scan(tree, messages);
            return List.of(new Variant(PLACEHOLDER, Map.of()));
        }

        private static List<Variant> combine(List<Variant> prefixes, List<Variant> suffixes) {
            return prefixes.stream()
                    .flatMap(prefix ->
                            suffixes.stream().filter(prefix::isCompatibleWith).map(prefix::append))
                    .limit(MAX_VARIANTS)
                    .toList();
        }
    }

    /** One text of a message, with the value of each condition that selects it. */
    private record Variant(String text, Map<String, Boolean> conditions) {
        boolean isCompatibleWith(Variant other) {
            return Maps.difference(conditions, other.conditions)
                    .entriesDiffering()
                    .isEmpty();
        }

        Variant append(Variant suffix) {
            Map<String, Boolean> merged = new TreeMap<>(conditions);
            merged.putAll(suffix.conditions);
            return new Variant(text + suffix.text, merged);
        }
    }
}

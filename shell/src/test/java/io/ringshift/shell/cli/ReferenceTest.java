package io.ringshift.shell.cli;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.ring.ErrorCode;
import io.ringshift.shell.commands.Commands;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.ResourceBundle;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Generates docs/reference.md and docs/errors.md, and fails if a committed page differs. */
class ReferenceTest {
    private static final Path DOCS = Path.of("../docs");
    private static final String REGENERATE =
            "./mvnw -pl shell -am test -Dtest=ReferenceTest -Dsurefire.failIfNoSpecifiedTests=false -Dregenerate";
    private static final Pattern JSON_FIELD = Pattern.compile(
            "(?:writeField|writeArray|beginArray|JsonFields\\.of|\\.and|field\\.accept)\\(\\s*\"(\\w+)\"");
    private static final Pattern PAGE_NAME = Pattern.compile("[\\w-]+\\.md");

    @Test
    void referencePageMatchesCommandSpecs() throws IOException {
        assertPageIsCurrent("reference.md", renderReference());
    }

    @Test
    void errorsPageMatchesErrorCodes() throws IOException {
        assertPageIsCurrent("errors.md", renderErrors());
    }

    @Test
    void referenceNamesEveryJsonFieldThatACommandWrites() throws IOException {
        Set<String> fields = new TreeSet<>();
        try (Stream<Path> files = Files.walk(Path.of("src/main/java"))) {
            for (Path file : files.filter(Files::isRegularFile).toList()) {
                JSON_FIELD.matcher(Files.readString(file)).results().forEach(match -> fields.add(match.group(1)));
            }
        }
        String documented = renderReference()
                        .lines()
                        .filter(line -> line.contains("JSON fields"))
                        .collect(joining())
                + renderErrors();

        assertThat(fields)
                .hasSizeGreaterThan(100)
                .filteredOn(field -> !Pattern.compile("[`{ \"]" + field + "[`:,}\"]")
                        .matcher(documented)
                        .find())
                .isEmpty();
    }

    @Test
    void everyHelpEntryIsShownAndLinksToAnExistingPage() {
        ResourceBundle texts = ResourceBundle.getBundle("io.ringshift.shell.cli.help");
        String reference = renderReference();

        assertThat(Commands.getAllCommandSpecs())
                .allSatisfy(command ->
                        assertThat(CommandHelp.getSections(command.name())).containsKeys("json", "manual"));
        assertThat(texts.keySet()).allSatisfy(key -> assertThat(reference).contains(renderLinks(texts.getString(key))));
        assertThat(PAGE_NAME.matcher(reference).results())
                .allSatisfy(page -> assertThat(DOCS.resolve(page.group())).exists());
    }

    private static void assertPageIsCurrent(String name, String content) throws IOException {
        if (System.getProperty("regenerate") != null) {
            Files.writeString(DOCS.resolve(name), content);
        }
        assertThat(DOCS.resolve(name))
                .as("The page is stale. Run: " + REGENERATE)
                .hasContent(content);
    }

    private static String renderErrors() {
        return """
        # Error codes

        Every error of the shell has a code that identifies its cause. Codes are never renamed, so a script should test the
        code and not the message. This page is [generated](development.md#the-command-reference).

        The code ends the message on standard error:

        ```text
        error: There is no sync job 'orders'. Run 'sync status' to list the jobs. [JOB_NOT_FOUND]
        ```

        With `--json`, it is also the field `errorCode` of the object `error`. There, `code` is the
        [exit code](commands.md), `kind` is its name, `message` is the text, and `line` is the line of the batch
        file or null. In Java, `RingshiftException.getErrorCode()` returns it.

        | code | cause |
        |---|---|
        """
                + Stream.of(ErrorCode.values())
                        .sorted(Comparator.comparing(ErrorCode::name))
                        .map(code -> "| `" + code + "` | " + escape(code.getDescription()) + " |\n")
                        .collect(joining());
    }

    private static String renderReference() {
        return """
        # Command reference

        This page describes each command as `help COMMAND` does: its parameters, when it asks for confirmation, the fields that
        it prints with `--json`, and an example. [Commands](commands.md) covers syntax, output and exit codes, and
        [Error codes](errors.md) lists the errors. This page is [generated](development.md#the-command-reference).

        ## Options for any command
        """ + renderTable(GlobalOptions.ALL) + "\nThe JSON fields of `--dry-run` are "
                + CommandHelp.getSections("--dry-run").get("json") + "\n"
                + ParserTest.CATALOG.commands().stream()
                        .map(ReferenceTest::renderSection)
                        .collect(joining());
    }

    private static String renderSection(CommandSpec command) {
        Map<String, String> sections = CommandHelp.getSections(command.name());
        String details = sections.remove("details");
        return "\n## " + command.name() + "\n\n" + command.summary() + "." + (details == null ? "" : " " + details)
                + "\n"
                + (command.parameters().isEmpty()
                        ? ""
                        : "\n    " + command.formatUsage() + "\n" + renderTable(command.parameters()))
                + sections.entrySet().stream()
                        .map(section -> "- " + CommandHelp.HEADINGS.get(section.getKey()) + ": "
                                + renderLinks(section.getValue()) + "\n")
                        .collect(joining("", "\n", ""))
                + "- Example: `" + command.example() + "`\n";
    }

    private static String renderLinks(String text) {
        return PAGE_NAME.matcher(text).replaceAll("[$0]($0)");
    }

    private static String renderTable(List<OptionSpec<?>> parameters) {
        return parameters.stream()
                .map(parameter -> "| `" + parameter.formatSyntax().replace("|", "\\|") + "` | "
                        + escape(parameter.formatDescription()) + " |\n")
                .collect(joining("", "\n| parameter | description |\n|---|---|\n", ""));
    }

    private static String escape(String text) {
        return text.replaceAll("[|*<$]", "\\\\$0");
    }
}

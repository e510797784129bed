package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

/** The commands on a page of the manual. */
final class Manual {
    private static final Pattern BLOCK = Pattern.compile("(?ms)^```(\\w*)\n(.*?)^```$");

    private Manual() {}

    /** The fenced blocks of one language. The page may have only those that some test runs, and output as text. */
    static List<String> readCodeBlocks(String page, String language) {
        String text = ShellProcessFixture.readFile(Path.of("..", page));
        assertThat(BLOCK.matcher(text).replaceAll("")).as("no indented block").doesNotContain("\n\n    ");
        assertThat(BLOCK.matcher(text).results().map(block -> block.group(1))).isSubsetOf("sh", "ringshift", "text");
        List<String> blocks = BLOCK.matcher(text)
                .results()
                .filter(block -> block.group(1).equals(language))
                .map(block -> block.group(2))
                .toList();
        assertThat(blocks).isNotEmpty();
        return blocks;
    }
}

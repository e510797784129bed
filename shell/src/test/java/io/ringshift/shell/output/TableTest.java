package io.ringshift.shell.output;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Chars;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;
import net.jqwik.api.constraints.StringLength;
import org.junit.jupiter.api.Test;

class TableTest {
    private final List<String> lines = new ArrayList<>();

    @Test
    void alignsNumbersAndWideCharacters() {
        TablePrinter table = new TablePrinter(() -> Integer.MAX_VALUE, lines::add, "NAME", "ROWS");
        table.addRow("東京都", "5");
        table.addRow("a\nb", "12,000");
        table.flush();

        assertThat(lines).containsExactly("NAME      ROWS", "東京都       5", "a\\nb    12,000");
    }

    @Test
    void wrapsWidestCellsToTerminalWidth() {
        TablePrinter table = new TablePrinter(() -> 20, lines::add, "ID", "NOTE", "N");
        table.addRow("a", "東京都 千代田区 and more", "12");
        table.flush();

        assertThat(lines).containsExactly("ID  NOTE           N", "a   東京都        12", "    千代田区 and", "    more");
    }

    @Test
    void printsRowsVerticallyWhenTooWide() {
        TablePrinter table = new TablePrinter(() -> 16, lines::add, "ID", "URL", "N");
        table.addRow("first", "mysql://db", "12");
        table.flush();

        assertThat(lines).containsExactly("-".repeat(16), "ID   first", "URL  mysql://db", "N    12");
    }

    @Property(tries = 300, seed = "1")
    void fitsAnyTerminalWidthWithoutTruncation(
            @ForAll @Size(min = 1, max = 6)
                    List<@Chars({'a', 'b', ' ', '東', '\u0301'}) @StringLength(max = 90) String> cells,
            @ForAll @IntRange(min = 10, max = 120) int terminalWidth) {
        List<String> printedLines = new ArrayList<>();
        TablePrinter table = new TablePrinter(
                () -> terminalWidth,
                printedLines::add,
                cells.stream().map(cell -> "H").toArray(String[]::new));
        table.addRow(cells);
        table.flush();

        assertThat(printedLines).allMatch(line -> TextFormatter.getDisplayWidth(line) <= terminalWidth);
        assertThat(String.join("", printedLines)
                        .replaceAll("[H -]", "")
                        .chars()
                        .sorted()
                        .toArray())
                .isEqualTo(
                        String.join("", cells).replace(" ", "").chars().sorted().toArray());
    }

    @Test
    void streamsLongTableBeforeFlush() {
        TablePrinter table = new TablePrinter(() -> Integer.MAX_VALUE, lines::add, "N");
        for (int i = 0; i < 200_000; i++) {
            table.addRow(Integer.toString(i));
        }

        assertThat(lines).hasSize(200_001).endsWith("199999");
    }

    @Property(tries = 500, seed = "1")
    void escapesControlCharactersInCells(@ForAll String cell) {
        List<String> printedLines = new ArrayList<>();
        TablePrinter table = new TablePrinter(() -> Integer.MAX_VALUE, printedLines::add, "A");
        table.addRow(cell + "\033[2J\u009b\r");
        table.flush();

        assertThat(printedLines.get(1).chars()).noneMatch(Character::isISOControl);
    }
}

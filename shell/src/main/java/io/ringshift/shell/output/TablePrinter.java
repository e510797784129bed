package io.ringshift.shell.output;

import com.google.common.base.Splitter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Prints aligned columns, with numbers right-aligned. Column widths are computed from the first rows, so memory use is
 * bounded. On a terminal, cells wrap to fit its width, and rows with too many columns are printed vertically. Text is
 * never truncated.
 */
public final class TablePrinter {
    private static final int MAX_BUFFERED_CHARACTERS = 500_000;
    /** Maximum column width for piped output. A longer cell is printed in full, but does not widen the other rows. */
    private static final int MAX_COLUMN_WIDTH = 80;
    /** A word up to this width, such as an ID or a URL, stays in one piece so that it can be copied. */
    private static final int MAX_UNBROKEN_WORD_WIDTH = 40;

    private static final String GAP = "  ";
    private static final Pattern NUMBER = Pattern.compile("NULL|-|-?[0-9][0-9,.]*+(%| .?B|m?s)?");

    private final Consumer<String> lineConsumer;
    private final IntSupplier terminalWidth;
    private final List<List<String>> bufferedRows = new ArrayList<>();
    private final List<String> headings;
    private final int[] widths;
    private final boolean[] isTextColumn;
    private String indent = "";
    private long bufferedCharacters;
    /** Maximum line width in terminal columns; 0 until the widths are computed. */
    private int availableWidth;

    private boolean vertical;

    public TablePrinter(Consumer<String> lineConsumer, String... headings) {
        this(TerminalCapabilities::getColumnCount, lineConsumer, headings);
    }

    TablePrinter(IntSupplier terminalWidth, Consumer<String> lineConsumer, String... headings) {
        this.lineConsumer = lineConsumer;
        this.terminalWidth = terminalWidth;
        this.widths = new int[headings.length];
        this.isTextColumn = new boolean[headings.length];
        addRow(List.of(headings));
        this.headings = bufferedRows.get(0);
        Arrays.fill(isTextColumn, false);
    }

    /** Prints a complete table. The first element of {@code rows} holds the headings. */
    public static void print(Consumer<String> lineConsumer, List<List<String>> rows) {
        TablePrinter table = new TablePrinter(lineConsumer, rows.get(0).toArray(String[]::new));
        rows.stream().skip(1).forEach(table::addRow);
        table.flush();
    }

    public TablePrinter indented() {
        indent = GAP;
        return this;
    }

    /** Adds a row of values, formatted by {@link TextFormatter#formatValue}. */
    public void addRow(Object... values) {
        addRow(Arrays.stream(values).map(TextFormatter::formatValue).toList());
    }

    public void addRow(List<String> cells) {
        List<String> row = cells.stream().map(TextFormatter::escapeControls).toList();
        if (bufferedCharacters > MAX_BUFFERED_CHARACTERS) {
            flush();
            print(row);
            return;
        }
        bufferedRows.add(row);
        for (int column = 0; column < widths.length; column++) {
            String cell = row.get(column);
            widths[column] = Math.max(widths[column], TextFormatter.getDisplayWidth(cell));
            isTextColumn[column] |= !NUMBER.matcher(cell).matches();
            bufferedCharacters += cell.length() + 1;
        }
    }

    public void flush() {
        if (availableWidth == 0) {
            computeWidths();
        }
        bufferedRows.forEach(this::print);
        bufferedRows.clear();
    }

    private void computeWidths() {
        int columns = terminalWidth.getAsInt();
        if (columns == Integer.MAX_VALUE) {
            availableWidth = columns;
            Arrays.setAll(widths, column -> Math.min(MAX_COLUMN_WIDTH, widths[column]));
            return;
        }
        availableWidth = Math.max(1, columns - indent.length());
        int totalCellWidth = availableWidth - GAP.length() * (widths.length - 1);
        int[] minWidths =
                IntStream.range(0, widths.length).map(this::getMaxWordWidth).toArray();
        if (IntStream.of(minWidths).sum() > totalCellWidth) {
            vertical = widths.length > 2;
            Arrays.setAll(minWidths, column -> Math.min(minWidths[column], 2));
        }
        if (vertical) {
            // Headings with no row below them are shown as one row of empty cells.
            bufferedRows.set(0, headings.stream().map(heading -> "").toList());
            if (bufferedRows.size() > 1) {
                bufferedRows.remove(0);
            }
            return;
        }
        int cap = availableWidth;
        while (cap > 1 && IntStream.of(capWidths(cap, minWidths)).sum() > totalCellWidth) {
            cap--;
        }
        System.arraycopy(capWidths(cap, minWidths), 0, widths, 0, widths.length);
    }

    private int getMaxWordWidth(int column) {
        int maxWordWidth = bufferedRows.stream()
                .flatMap(row -> Splitter.on(' ').splitToStream(row.get(column)))
                .mapToInt(TextFormatter::getDisplayWidth)
                .max()
                .orElse(0);
        return Math.min(MAX_UNBROKEN_WORD_WIDTH, isTextColumn[column] ? maxWordWidth : widths[column]);
    }

    private int[] capWidths(int cap, int[] minWidths) {
        return IntStream.range(0, widths.length)
                .map(column -> Math.max(minWidths[column], Math.min(cap, widths[column])))
                .toArray();
    }

    private void print(List<String> row) {
        if (vertical) {
            printVertical(row);
        } else if (availableWidth == Integer.MAX_VALUE) {
            printLine(row);
        } else {
            printWrapped(row);
        }
    }

    private void printVertical(List<String> row) {
        TablePrinter pairs = new TablePrinter(
                () -> availableWidth, line -> lineConsumer.accept(indent + line), headings.get(0), row.get(0));
        for (int column = 1; column < widths.length; column++) {
            pairs.addRow(headings.get(column), row.get(column));
        }
        Arrays.fill(pairs.isTextColumn, true);
        lineConsumer.accept(indent + "-".repeat(Math.min(availableWidth, MAX_UNBROKEN_WORD_WIDTH)));
        pairs.flush();
    }

    private void printWrapped(List<String> row) {
        // Do not wrap a number that is wider than those in the first rows: it would look like two numbers.
        List<List<String>> cells = IntStream.range(0, widths.length)
                .mapToObj(column -> TextFormatter.wrapText(
                        row.get(column),
                        isTextColumn[column] ? widths[column] : Math.max(widths[column], MAX_UNBROKEN_WORD_WIDTH)))
                .toList();
        int height = cells.stream().mapToInt(List::size).max().orElse(0);
        for (int i = 0; i < height; i++) {
            int line = i;
            printLine(cells.stream()
                    .map(cell -> line < cell.size() ? cell.get(line) : "")
                    .toList());
        }
    }

    private void printLine(List<String> row) {
        StringBuilder line = new StringBuilder(indent);
        for (int column = 0; column < widths.length; column++) {
            String cell = row.get(column);
            String padding = " ".repeat(Math.max(0, widths[column] - TextFormatter.getDisplayWidth(cell)));
            line.append(isTextColumn[column] ? cell + padding : padding + cell).append(GAP);
        }
        lineConsumer.accept(line.toString().stripTrailing());
    }
}

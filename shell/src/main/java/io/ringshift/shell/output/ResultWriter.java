package io.ringshift.shell.output;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.util.Collection;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Writes a command's result. Commands supply both text lines and JSON fields; only the requested format is written.
 * Output is streamed, so the result size is unbounded.
 */
public final class ResultWriter {
    private final Writer writer;
    private final StderrPrinter messages;
    private @Nullable StreamingJsonWriter document;

    /** Thrown when a write to standard output fails, usually because the reader closed the pipe. */
    public static final class OutputClosedException extends RuntimeException {
        private static final long serialVersionUID = 1L;

        private OutputClosedException(IOException cause) {
            super(cause.getMessage(), cause);
        }
    }

    private interface WriteAction {
        void run() throws IOException;
    }

    /** {@code target} must report write errors, which System.out does not. */
    public ResultWriter(OutputStream target, StderrPrinter messages) {
        this.writer = new BufferedWriter(new OutputStreamWriter(target, UTF_8));
        this.messages = messages;
    }

    public void beginResult(boolean json) {
        runWrite(() -> document = json ? new StreamingJsonWriter(writer) : null);
    }

    public void endResult() {
        runWrite(() -> {
            if (document != null) {
                document.endDocument();
                document = null;
            }
            writer.flush();
        });
    }

    public boolean isJson() {
        return document != null;
    }

    /** Flushes buffered text lines, so that they appear before any later message on standard error. */
    public void flush() {
        if (document == null) {
            runWrite(writer::flush);
        }
    }

    public void writeLine(String text) {
        if (document == null) {
            messages.clearProgress();
            runWrite(() -> writer.append(TextFormatter.escapeControlsKeepingLines(text))
                    .append('\n'));
        }
    }

    /** Sets a field to null, a string, number or boolean, {@link JsonFields}, or a list of those. */
    public ResultWriter writeField(String name, @Nullable Object value) {
        runWrite(() -> {
            if (document != null) {
                document.writeField(name, value);
            }
        });
        return this;
    }

    /** Sets a field to the list of {@code items}, each converted by {@code toValue}. */
    public <T> ResultWriter writeArray(String name, Collection<T> items, Function<T, Object> toValue) {
        return writeField(name, items.stream().map(toValue).toList());
    }

    /** Creates a table that is printed as text lines. */
    public TablePrinter createTable(String... headings) {
        return new TablePrinter(this::writeLine, headings);
    }

    /** Begins the array field {@code name}, and returns a consumer for its items, valid until the next field begins. */
    public Consumer<Object> beginArray(String name) {
        StreamingJsonWriter json = document;
        if (json == null) {
            return item -> {};
        }
        runWrite(() -> json.beginArray(name));
        return item -> runWrite(() -> json.writeValue(item));
    }

    private static void runWrite(WriteAction action) {
        try {
            action.run();
        } catch (IOException e) {
            throw new OutputClosedException(e);
        }
    }
}

package io.ringshift.shell.cli;

/** A command and its source location. {@code number} is 1-based, and {@code source} is empty outside a batch. */
record SourceLine(Arguments arguments, String source, int number) {
    SourceLine(Arguments arguments) {
        this(arguments, "", 0);
    }
}

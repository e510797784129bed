package io.ringshift.shell.cli;

import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;

/** Describes what the value of a {@link OptionSpec} refers to, for tab completion and dry-run validation. */
public sealed interface ValueHint {
    ValueHint ANYTHING = new OneOf(List.of());

    /** A word of a fixed list. */
    record OneOf(List<String> words) implements ValueHint {}

    /**
     * The name of an object in the cluster.
     *
     * @param inZooKeeper false if the names must be read from a shard
     */
    record ClusterObject(String noun, boolean inZooKeeper, Function<CommandInvocation, Collection<String>> names)
            implements ValueHint {}

    /**
     * A file that the command reads.
     *
     * @param names validates the file as the command would, and returns the names that it defines
     */
    record InputFile(Function<Path, Collection<String>> names) implements ValueHint {
        public static InputFile validatedBy(Consumer<Path> reader) {
            return new InputFile(file -> {
                reader.accept(file);
                return List.of();
            });
        }
    }

    /** A file that the command writes. */
    record OutputFile() implements ValueHint {}
}

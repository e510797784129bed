package io.ringshift.shell.cli;

import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.output.TextFormatter;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.BiFunction;
import org.jline.builtins.Completers;
import org.jline.reader.Candidate;
import org.jline.reader.Completer;
import org.jline.reader.LineReader;
import org.jline.reader.ParsedLine;
import org.jspecify.annotations.Nullable;

/**
 * Completes commands, options and values. Replaces Spring Shell's completer, which starts a bean validator at the first
 * Tab.
 *
 * @param nameLookup returns the names of cluster objects, given the arguments parsed so far
 */
record CommandCompleter(
        CommandCatalog catalog, BiFunction<ValueHint.ClusterObject, Arguments, Collection<String>> nameLookup)
        implements Completer {
    @Override
    public void complete(LineReader reader, ParsedLine line, List<Candidate> candidates) {
        List<String> precedingWords = new ArrayList<>(line.words().subList(0, line.wordIndex()));
        // Drop the tokens left by line continuations.
        precedingWords.removeIf("\\"::equals);
        String word = line.word();
        String prefix = word.startsWith("--") ? word.substring(0, word.indexOf('=') + 1) : "";
        if (!prefix.isEmpty()) {
            precedingWords.add(prefix.substring(0, prefix.length() - 1));
        }
        CommandLineParser.CompletionContext next;
        try {
            next = CommandLineParser.parsePrefix(catalog, precedingWords);
        } catch (RingshiftException e) {
            // The parse error is reported when the line is submitted.
            return;
        }
        OptionSpec<?> value = next.value();
        if (prefix.isEmpty() && word.startsWith("-")) {
            next.options().forEach(option -> candidates.add(createCandidate(option.name(), option.description())));
        } else if (next.command().equals(BuiltinCommands.NAME)) {
            if (value != null) {
                addCommandCandidates(
                        next.parsedArguments().find(BuiltinCommands.TOPIC).orElse(""), candidates);
            }
        } else if (value == null) {
            addCommandCandidates(next.command(), candidates);
            next.options().stream()
                    .filter(option -> !GlobalOptions.ALL.contains(option))
                    .forEach(option -> candidates.add(createCandidate(option.name(), option.description())));
        } else if (value.isFile()) {
            addFileCandidates(reader, line, candidates);
        } else {
            getValueCandidates(value.valueHint(), next.parsedArguments()).stream()
                    .filter(CommandCompleter::isPrintable)
                    .forEach(name -> candidates.add(new Candidate(prefix + name, name, null, null, null, null, true)));
        }
    }

    private void addCommandCandidates(String groupName, List<Candidate> candidates) {
        if (groupName.isEmpty()) {
            catalog.getFirstWords().forEach(first -> candidates.add(createCandidate(first, null)));
        } else {
            catalog.findByGroup(groupName)
                    .forEach(command -> candidates.add(
                            createCandidate(command.name().substring(groupName.length() + 1), command.summary())));
        }
    }

    private Collection<String> getValueCandidates(ValueHint valueHint, Arguments arguments) {
        if (valueHint instanceof ValueHint.ClusterObject objectHint) {
            return nameLookup.apply(objectHint, arguments);
        }
        return valueHint instanceof ValueHint.OneOf choice ? choice.words() : List.of();
    }

    /** Adds file names without JLine's colours, which would interpret escape sequences in a file name. */
    private static void addFileCandidates(LineReader reader, ParsedLine line, List<Candidate> candidates) {
        List<Candidate> files = new ArrayList<>();
        new Completers.FileNameCompleter().complete(reader, line, files);
        int nameStart = line.word().lastIndexOf('/') + 1;
        for (Candidate file : files) {
            String path = file.value();
            if (isPrintable(path)) {
                String name = path.substring(Math.min(nameStart, path.length()));
                candidates.add(new Candidate(path, name, null, null, file.suffix(), null, file.complete()));
            }
        }
    }

    private static boolean isPrintable(String name) {
        return TextFormatter.escapeControls(name).equals(name);
    }

    private static Candidate createCandidate(String word, @Nullable String description) {
        return new Candidate(word, word, null, description, null, null, true);
    }
}

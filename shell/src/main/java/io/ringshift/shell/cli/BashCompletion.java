package io.ringshift.shell.cli;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.stream.Stream;

/** Generates the bash completion script for commands and options from the command specs. */
public final class BashCompletion {
    private static final String SCRIPT = """
            # Completion for ringshift in bash, as 'ringshift completion' prints it.
            _ringshift_choices() {
                case $1 in
            %s
                    *) return 1 ;;
                esac
            }

            _ringshift() {
                local typed=${COMP_WORDS[COMP_CWORD]} command= word choices
                for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
                    if _ringshift_choices "${command:+$command }$word"; then command=${command:+$command }$word; fi
                done
                _ringshift_choices "$command"
                if [[ $typed == -* ]]; then
                    choices="$choices %s"
                elif [[ $choices == -* || " %s " == *" ${COMP_WORDS[COMP_CWORD - 1]} "* ]]; then
                    return
                fi
                COMPREPLY=($(compgen -W "$choices" -- "$typed"))
            }

            complete -o default -F _ringshift ringshift""";

    private BashCompletion() {}

    public static CommandSpec createCommand() {
        return CommandSpec.of("completion", "Print the bash completion script", call -> {
            String script = generateScript(call.getCatalog());
            call.getOutput().writeField("script", script).writeLine(script);
        });
    }

    static String generateScript(CommandCatalog catalog) {
        List<String> firstWords = catalog.getFirstWords();
        Stream<String> groups = firstWords.stream()
                .filter(word -> catalog.find(word).isEmpty())
                .map(word -> formatCaseBranch(word, String.join(" ", catalog.getSubcommandNames(word))));
        Stream<String> commands = catalog.commands().stream()
                .map(command -> formatCaseBranch(command.name(), joinOptionNames(command.parameters())));
        String branches = Stream.concat(
                        Stream.of(formatCaseBranch("", String.join(" ", firstWords))), Stream.concat(groups, commands))
                .collect(joining("\n"));
        return SCRIPT.formatted(
                branches,
                joinOptionNames(GlobalOptions.ALL),
                joinOptionNames(GlobalOptions.ALL.stream()
                        .filter(option -> !option.isFlag())
                        .toList()));
    }

    private static String formatCaseBranch(String command, String choices) {
        return "        '" + command + "') choices='" + choices + "' ;;";
    }

    private static String joinOptionNames(List<OptionSpec<?>> parameters) {
        return parameters.stream()
                .filter(OptionSpec::isOption)
                .map(OptionSpec::name)
                .collect(joining(" "));
    }
}

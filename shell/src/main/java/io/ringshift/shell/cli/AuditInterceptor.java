package io.ringshift.shell.cli;

import io.ringshift.admin.ClusterAdmin;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.ring.RingshiftException;
import io.ringshift.shell.output.ResultWriter;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** Runs a command, and records it in the cluster's audit trail unless it is known not to mutate the cluster. */
final class AuditInterceptor {
    /** A command is audited unless its first or last word is in this set, so new commands are audited by default. */
    private static final Set<String> NON_MUTATING_WORDS = Set.of(
            "help",
            "version",
            "exit",
            "set",
            "completion",
            "demo",
            "sandbox",
            "audit",
            "explain",
            "ring",
            "list",
            "status",
            "check",
            "export",
            "plan",
            "preview",
            "report",
            "wait",
            "decode",
            "dead");

    private static final Set<String> SQL_PARAMETERS = Set.of("STATEMENT", "CHANGE", "--handler");
    private static final String FINGERPRINT = "[0-9a-f]{16}";

    private AuditInterceptor() {}

    static void runAudited(CommandSpec command, CommandInvocation call) {
        if (!isMutating(command, call)) {
            command.action().accept(call);
            return;
        }
        String host = ManagementFactory.getRuntimeMXBean().getName().replaceFirst("^\\d+", "");
        new ClusterAdmin(call.getStore())
                .runAudited(
                        System.getProperty("user.name") + host,
                        formatCommandLine(command, call),
                        () -> command.action().accept(call),
                        error -> error instanceof ResultWriter.OutputClosedException
                                ? RingshiftException.Kind.INTERRUPTED
                                : call.classifyError(error),
                        call.getStderr()::printMessage);
    }

    static boolean isMutating(CommandSpec command, Arguments arguments) {
        List<OptionSpec<?>> presentParameters =
                command.parameters().stream().filter(arguments::has).toList();
        return switch (command.name()) {
            case "verify" ->
                presentParameters.stream().anyMatch(option -> option.name().equals("--repair"));
            case "rebalance throttle" -> !presentParameters.isEmpty();
            case "sql" ->
                !isQuery(arguments
                        .getRawValues(presentParameters.get(0))
                        .findFirst()
                        .orElseThrow());
            default -> List.of(command.name().split(" ")).stream().noneMatch(NON_MUTATING_WORDS::contains);
        };
    }

    private static boolean isQuery(String sql) {
        return SqlTokens.of(sql).get(0).is("SELECT", "SHOW", "DESCRIBE", "DESC");
    }

    /** The command and its own parameters, without secrets or the values in SQL. */
    static String formatCommandLine(CommandSpec command, Arguments arguments) {
        List<String> words = new ArrayList<>(List.of(command.name()));
        for (OptionSpec<?> parameter : command.parameters()) {
            for (String value : arguments.getRawValues(parameter).toList()) {
                if (parameter.isOption()) {
                    words.add(parameter.name());
                }
                if (!parameter.isFlag()) {
                    boolean sql = SQL_PARAMETERS.contains(parameter.name()) && !value.matches(FINGERPRINT);
                    String redacted = sql ? redactLiterals(value) : SecretMasker.maskSecrets(value);
                    words.add(redacted.contains(" ") ? '"' + redacted + '"' : redacted);
                }
            }
        }
        return String.join(" ", words);
    }

    /**
     * Replaces the literals in {@code sql} with {@code ?}. Stops at an unterminated quote, since the remainder may be a
     * literal.
     */
    private static String redactLiterals(String sql) {
        StringBuilder redacted = new StringBuilder();
        SqlTokens tokens = SqlTokens.of(sql);
        for (int i = 0; i < tokens.size(); i++) {
            SqlToken token = tokens.get(i);
            String source = tokens.getSource(i);
            boolean isUnclosed = token.kind() == SqlToken.Kind.UNCLOSED;
            // The host of an account is quoted like a string, and a malformed number is read as a name.
            boolean isLiteral = token.isValue() || source.matches("(?s)\\d.*|@.*['\"]");
            redacted.append(token.start() > tokens.get(i - 1).end() ? " " : "")
                    .append(isLiteral || isUnclosed ? "?" : source);
            if (isUnclosed) {
                break;
            }
        }
        return redacted.toString().strip();
    }
}

package io.ringshift.query.sql;

import com.google.common.collect.Sets;
import io.ringshift.mysql.SqlToken;
import java.text.Normalizer;
import java.util.HashSet;
import java.util.Locale;
import java.util.Set;

/** The user variables that a statement or a stored program may read and assign, by their names in lower case. */
public record VariableUsage(Set<String> readNames, Set<String> assignedNames) {
    public static final VariableUsage NONE = new VariableUsage(Set.of(), Set.of());

    private static final String RESERVED_PREFIX = "ringshift_";

    /** In these, an {@code @} starts the host of an account, or the variable is in a program that does not run now. */
    private static final Set<String> DEFINING_VERBS = Set.of("CREATE", "ALTER", "DROP", "RENAME", "GRANT", "REVOKE");

    public static String getName(SqlToken variable) {
        return variable.text().toLowerCase(Locale.ROOT);
    }

    /** Rejects an assignment to one of ringshift's own variables, which would disable the triggers that test it. */
    public static void requireAssignable(String name) throws UnsupportedStatementException {
        // The server compares these names without their accents.
        if (Normalizer.normalize(name, Normalizer.Form.NFD)
                .replaceAll("\\p{M}", "")
                .replace('ı', 'i')
                .startsWith(RESERVED_PREFIX)) {
            throw new UnsupportedStatementException(
                    "The user variable @" + name + " cannot be assigned, because names that start with "
                            + RESERVED_PREFIX + " control ringshift's triggers. Use another name.");
        }
    }

    public static VariableUsage ofStatement(TokenizedStatement text) throws UnsupportedStatementException {
        boolean defines =
                DEFINING_VERBS.contains(text.getVerb()) && !text.getToken(1).is("TABLE", "TEMPORARY");
        VariableUsage usage = (defines || !text.usesSessionState) ? NONE : findAll(text);
        for (String name : usage.assignedNames) {
            requireAssignable(name);
        }
        return usage;
    }

    /** Omits ringshift's own variables, which the guard of a sharded table's trigger reads. */
    public static VariableUsage ofProgram(TokenizedStatement body) {
        VariableUsage usage = findAll(body);
        usage.readNames.removeIf(name -> name.startsWith(RESERVED_PREFIX));
        usage.assignedNames.removeIf(name -> name.startsWith(RESERVED_PREFIX));
        return usage;
    }

    /** The text is not parsed, so an argument of any call counts as assigned if the text has a {@code CALL}. */
    private static VariableUsage findAll(TokenizedStatement text) {
        Set<String> readNames = new HashSet<>();
        Set<String> assignedNames = new HashSet<>();
        boolean isLoad = text.getVerb().equals("LOAD");
        boolean hasCall = text.hasKeyword("CALL");
        boolean inTargetList = false;
        for (int i = 0; i < text.size(); i++) {
            SqlToken token = text.getToken(i);
            if (token.kind() != SqlToken.Kind.USER_VARIABLE) {
                inTargetList = token.is("INTO")
                        || (inTargetList
                                && token.depth() == 0
                                && (token.is(",") || text.getToken(i - 1).is("INTO", ",")));
                continue;
            }
            SqlToken previous = text.getToken(i - 1);
            SqlToken next = text.getToken(i + 1);
            boolean isTarget = inTargetList
                    || isLoad
                    || next.is(":=")
                    || (next.is("=") && token.depth() == 0 && previous.is("SET", ",", "DIAGNOSTICS") && !text.isQuery())
                    || (next.is("=") && text.getToken(i - 2).is("CONDITION"));
            (isTarget ? assignedNames : readNames).add(getName(token));
            if (hasCall && previous.is("(", ",") && next.is(")", ",")) {
                assignedNames.add(getName(token));
            }
        }
        return new VariableUsage(readNames, assignedNames);
    }

    public boolean isEmpty() {
        return readNames.isEmpty() && assignedNames.isEmpty();
    }

    public VariableUsage plus(VariableUsage other) {
        return other.isEmpty()
                ? this
                : new VariableUsage(
                        Set.copyOf(Sets.union(readNames, other.readNames)),
                        Set.copyOf(Sets.union(assignedNames, other.assignedNames)));
    }
}

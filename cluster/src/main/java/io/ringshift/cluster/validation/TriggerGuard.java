package io.ringshift.cluster.validation;

import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.mysql.TriggerDefinition;

/** The wrapper that keeps a trigger from firing a second time on rows that are being moved. */
public final class TriggerGuard {
    public static final String GUARD_PREFIX_SQL = "IF @ringshift_mover IS NULL THEN";

    private TriggerGuard() {}

    public static TriggerDefinition wrapTrigger(TriggerDefinition trigger) {
        String body = trigger.body();
        SqlTokens tokens = SqlTokens.of(body, trigger.sqlMode());
        SqlToken last = tokens.get(tokens.size() - 1);
        // The semicolon goes before a comment at the end, and END IF on a line of its own after it.
        return trigger.withBody(GUARD_PREFIX_SQL + "\n" + body.substring(0, last.end()) + (last.is(";") ? "" : ";")
                + body.substring(last.end()) + "\nEND IF");
    }

    /** Whether the guard encloses the whole body of {@code trigger}. Returns false if that cannot be determined. */
    public static boolean isGuarded(TriggerDefinition trigger) {
        SqlTokens tokens = stripOuterBlocks(SqlTokens.of(trigger.body(), trigger.sqlMode()));
        int variable = tokens.get(1).is("(") ? 2 : 1;
        String[] condition =
                variable == 1 ? new String[] {"IS", "NULL", "THEN"} : new String[] {"IS", "NULL", ")", "THEN"};
        return tokens.get(0).is("IF")
                && tokens.getSource(variable).equalsIgnoreCase("@ringshift_mover")
                && tokens.matchesAt(variable + 1, condition)
                && tokens.matchesAt(tokens.size() - 3, ";", "END", "IF")
                && staysInsideGuard(tokens.slice(variable + 1 + condition.length, tokens.size() - 2));
    }

    /** Strips a trailing semicolon, and any enclosing BEGIN and END. */
    private static SqlTokens stripOuterBlocks(SqlTokens all) {
        SqlTokens tokens = all;
        while (true) {
            int label = tokens.matchesAt(1, ":", "BEGIN") ? 2 : 0;
            int last = tokens.size() - 1;
            int end = label > 0 && tokens.get(last).matchesName(tokens.get(0).text()) ? last - 1 : last;
            if (tokens.get(last).is(";")) {
                tokens = tokens.slice(0, last);
            } else if (tokens.get(label).is("BEGIN") && tokens.get(end).is("END")) {
                tokens = tokens.slice(label + 1, end);
            } else {
                return tokens;
            }
        }
    }

    /** Whether the statements neither end the IF around them nor start another branch of it. */
    private static boolean staysInsideGuard(SqlTokens tokens) {
        // IF, CASE, THEN and ELSE also occur in expressions, so it matters where a statement starts.
        boolean atStart = true;
        int branchDepth = 0;
        int caseDepth = 0;
        for (int i = 0; i < tokens.size(); i++) {
            SqlToken token = tokens.get(i);
            SqlToken previous = tokens.get(i - 1);
            if (previous.is(".")) {
                continue;
            }
            if (atStart && token.is("IF", "CASE")) {
                branchDepth++;
            } else if (atStart && token.is("ELSE", "ELSEIF", "END")) {
                boolean closes = token.is("END") && tokens.get(i + 1).is("IF", "CASE");
                if (branchDepth == 0 && (closes || !token.is("END"))) {
                    return false;
                }
                branchDepth -= closes ? 1 : 0;
            } else if (token.is("CASE")) {
                caseDepth++;
            } else if (token.is(";") || (token.is("END") && caseDepth > 0)) {
                caseDepth = token.is(";") ? 0 : caseDepth - 1;
            }
            atStart = token.is(";", "BEGIN")
                    || (caseDepth == 0 && token.is("THEN", "ELSE"))
                    || (token.is("LOOP", "REPEAT") && (atStart || previous.is(":")))
                    || (token.is("DO") && !atStart);
        }
        return branchDepth == 0;
    }
}

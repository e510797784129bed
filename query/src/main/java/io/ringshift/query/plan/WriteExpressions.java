package io.ringshift.query.plan;

import io.ringshift.query.sql.BuiltInFunctions;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** Finds the parts of a write's values that the shard of a row cannot evaluate. */
public final class WriteExpressions {
    private static final Set<String> QUERY_STARTS = Set.of("SELECT", "WITH", "TABLE");
    private static final Set<String> BEFORE_ROW_SET = Set.of("IN", "ANY", "ALL", "SOME");

    private WriteExpressions() {}

    /** Whether {@code value} has a subquery, a stored function, or a random sequence that would start again on each shard. */
    public static boolean needsOtherShards(TokenizedStatement text, Span value) {
        return text.anyMatch(
                value,
                i -> startsSubquery(text, i)
                        || BuiltInFunctions.mayCallStoredFunction(text, i)
                        || (text.isCallAt(i, "RAND") && text.getToken(i + 2).isValue()));
    }

    private static boolean startsSubquery(TokenizedStatement text, int index) {
        return text.getToken(index).is("(") && text.getToken(index + 1).isAnyOf(QUERY_STARTS);
    }

    /** Returns the scalar subqueries, {@code EXISTS} tests and stored function calls of {@code value}, which must suffice to evaluate it. */
    static List<CoordinatedWrite.Input> findOperands(TokenizedStatement text, Span value)
            throws UnsupportedStatementException {
        List<CoordinatedWrite.Input> operands = new ArrayList<>();
        for (int i = value.from(); i < value.to(); i++) {
            boolean isCall = BuiltInFunctions.mayCallStoredFunction(text, i);
            if (!isCall && !startsSubquery(text, i)) {
                continue;
            }
            int start = text.getToken(i - 1).is("EXISTS")
                    ? i - 1
                    : text.getToken(i - 1).is(".") ? i - 2 : i;
            Span operand = new Span(start, text.findClosingParenthesis(isCall ? i + 1 : i) + 1);
            if ((!isCall && text.getToken(i - 1).isAnyOf(BEFORE_ROW_SET))
                    || text.anyMatch(operand, index -> text.isCallAt(index, "VALUES"))) {
                throw createDependencyError();
            }
            operands.add(new CoordinatedWrite.Input(operand, null));
            i = operand.to() - 1;
        }
        return operands;
    }

    static UnsupportedStatementException createDependencyError() {
        return new UnsupportedStatementException(
                "An assignment needs both rows of other shards and a value that the statement itself writes. Repeat the expression of that value, or use two statements.");
    }

    /** Rejects {@code LAST_INSERT_ID(value)} in a span that runs as part of a query, whose reply lacks the value. */
    static void rejectLastInsertId(TokenizedStatement text, Span span) throws UnsupportedStatementException {
        if (text.mayUseLastInsertId && text.anyMatch(span, i -> text.isCallAt(i, "LAST_INSERT_ID"))) {
            throw new UnsupportedStatementException(
                    "LAST_INSERT_ID(value) cannot be part of a condition, a query or a shard key in a write across shards. Call it in an assignment of its own.");
        }
    }

    static boolean isDefault(TokenizedStatement text, Span value) {
        return value.isSingle() && text.getToken(value.from()).is("DEFAULT");
    }
}

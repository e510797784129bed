package io.ringshift.proxy.text;

import io.ringshift.mysql.SqlToken;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Set;

/**
 * Tracks which compound statements of a stored program are open. Their keywords are ambiguous: {@code BEGIN} and
 * {@code END} are valid names, {@code IF} and {@code REPEAT} are also functions, and {@code CASE} is also an expression.
 */
final class CompoundStatementTracker {
    /** After these, {@code IF} starts {@code IF [NOT] EXISTS}. */
    private static final Set<String> BEFORE_IF_EXISTS = Set.of(
            "TABLE",
            "TABLES",
            "VIEW",
            "USER",
            "ROLE",
            "DATABASE",
            "SCHEMA",
            "PROCEDURE",
            "FUNCTION",
            "TRIGGER",
            "EVENT");

    /** The words that a name or an expression follows, and never a statement. */
    private static final Set<String> BEFORE_OPERAND = Set.of(
            "SELECT",
            "DISTINCT",
            "FROM",
            "JOIN",
            "ON",
            "WHERE",
            "HAVING",
            "BY",
            "AS",
            "INTO",
            "SET",
            "UPDATE",
            "TABLE",
            "AND",
            "OR",
            "XOR",
            "NOT",
            "BETWEEN",
            "LIKE",
            "INTERVAL",
            "DECLARE",
            "DEFAULT",
            "RETURN",
            "CALL",
            "IF",
            "ELSEIF",
            "WHILE",
            "UNTIL",
            "CASE",
            "WHEN",
            "XA",
            "PROCEDURE",
            "FUNCTION",
            "TRIGGER",
            "EVENT",
            "COLUMN");

    private static final Set<String> NAMED_BLOCKS = Set.of("IF", "CASE", "LOOP", "WHILE", "REPEAT");

    /** The first keyword of each open statement, the innermost first. */
    private final Deque<String> openBlocks = new ArrayDeque<>();

    /** Whether an {@code IF (} is open that may still turn out to be the function. */
    private boolean mayBeIfFunction;

    /** Whether no semicolon has followed the last {@code CASE} block, which may still turn out to be an expression. */
    private boolean mayBeCaseExpression;

    private int caseExpressionDepth;

    boolean isInsideBlock() {
        return !openBlocks.isEmpty();
    }

    void accept(SqlToken previous, SqlToken token, SqlToken next) {
        if (token.is(";")) {
            caseExpressionDepth = 0;
            mayBeCaseExpression = false;
        } else if (mayBeIfFunction && token.is(",") && token.depth() == 1) {
            mayBeIfFunction = false;
            openBlocks.poll();
        } else if (token.depth() > 0) {
            return;
        } else if (token.is(")")) {
            mayBeIfFunction = false;
        } else if (token.is("END")) {
            acceptEnd(previous, next);
        } else if (previous.is("END") && token.isAnyOf(NAMED_BLOCKS)) {
            // This word names the kind of statement that has ended, and starts none.
        } else if (caseExpressionDepth > 0 || expectsOperand(previous)) {
            caseExpressionDepth += token.is("CASE") ? 1 : 0;
        } else if (startsBlock(previous, token, next)) {
            openBlocks.push(token.word());
            mayBeIfFunction = token.is("IF") && next.is("(");
            mayBeCaseExpression |= token.is("CASE");
        }
    }

    private void acceptEnd(SqlToken previous, SqlToken next) {
        String innermost = openBlocks.peek();
        if (previous.is(";")
                || (previous.is("BEGIN") && "BEGIN".equals(innermost) && caseExpressionDepth == 0)
                || (next.is("REPEAT") && "REPEAT".equals(innermost))) {
            openBlocks.poll();
        } else if (expectsOperand(previous) || previous.is("THEN", "ELSE")) {
            return;
        } else if (caseExpressionDepth > 0) {
            caseExpressionDepth--;
        } else if (mayBeCaseExpression && "CASE".equals(innermost)) {
            openBlocks.poll();
        }
    }

    private static boolean expectsOperand(SqlToken previous) {
        return previous.kind() == SqlToken.Kind.SYMBOL ? !previous.is(";", ":", ")") : previous.isAnyOf(BEFORE_OPERAND);
    }

    private static boolean startsBlock(SqlToken previous, SqlToken token, SqlToken next) {
        return switch (token.word()) {
            case "BEGIN" -> next.is("(") || !(next.kind() == SqlToken.Kind.SYMBOL || next.is("FROM", "INTO"));
            case "IF" -> !previous.isAnyOf(BEFORE_IF_EXISTS);
            case "REPEAT" -> !next.is("(");
            case "CASE", "LOOP", "WHILE" -> true;
            default -> false;
        };
    }
}

package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.backend.SessionVariableApplier;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.Rows;
import io.ringshift.query.session.UserValue;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.SetStatement;
import io.ringshift.query.sql.SqlLexer;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.query.sql.VariableUsage;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Substitutes the values that a session keeps for the tokens that read them: functions such as {@code LAST_INSERT_ID()},
 * virtual system variables, and the user variables that may be shard keys. A server reads the other user variables.
 */
record SessionValues(ClientSession session) {
    static final String AUTOCOMMIT = "autocommit";
    static final String READ_ONLY = "transaction_read_only";

    private static final Set<String> SUBSTITUTABLE_VERBS =
            Set.of("INSERT", "REPLACE", "UPDATE", "DELETE", "SELECT", "CALL", "DO", "VALUES", "(");
    private static final Set<String> BOOLEAN_VARIABLES =
            Set.of(AUTOCOMMIT, READ_ONLY, "session_track_schema", "session_track_state_change");

    private static final Set<String> CLAUSES =
            Set.of("SELECT", "BY", "FROM", "ON", "WHERE", "HAVING", "SET", "VALUE", "VALUES", "LIMIT");
    private static final Set<String> KEY_CLAUSES = Set.of("ON", "WHERE", "SET", "VALUE", "VALUES");
    /** The length limit of an InnoDB index key, in bytes. */
    private static final int MAX_KEY_LENGTH = 3072;

    /**
     * The innermost parentheses around a token.
     *
     * @param clause the keyword of the token's clause; empty before the first
     * @param isInList whether they are the list of {@code column IN (...)}
     */
    private record Context(String clause, boolean isInList) {}

    /** {@code assignedNames} are the user variables that may change while the statement runs. */
    BoundStatement substitute(BoundStatement statement, Set<String> assignedNames) throws QueryException {
        TokenizedStatement text = statement.text();
        boolean createsTable =
                text.getToken(0).is("CREATE") && text.getToken(1).is("TABLE", "TEMPORARY") && text.hasKeyword("SELECT");
        if (!text.usesSessionState || !(SUBSTITUTABLE_VERBS.contains(text.getVerb()) || createsTable)) {
            return statement;
        }
        SqlRewriter rewrite = new SqlRewriter(statement);
        int start = createsTable ? text.findKeyword(0, Set.of("SELECT"), 0) : 0;
        BitSet editedIndexes = addEdits(text, new Span(start, text.size()), assignedNames, rewrite);
        if (editedIndexes.isEmpty()) {
            return statement;
        }
        LastInsertId.rejectReadAndWrite(text);
        SelectStatement.preserveLabels(text, createsTable ? start : text.getVerbIndex(), rewrite, editedIndexes::get);
        return session.getPlanCache().bind(rewrite.build());
    }

    /** Adds the substitutions inside {@code span} to {@code rewrite}, and returns the index of each one's first token. */
    BitSet addEdits(TokenizedStatement text, Span span, Set<String> assignedNames, SqlRewriter rewrite)
            throws QueryException {
        BitSet editedIndexes = new BitSet();
        Context[] contexts = new Context[SqlLexer.MAX_DEPTH + 1];
        contexts[0] = new Context("", false);
        for (int i = span.from(); i < span.to(); i++) {
            SqlToken token = text.getToken(i);
            Context context = contexts[token.depth()];
            boolean isCall = token.isName()
                    && text.matchesKeywords(i + 1, "(", ")")
                    && !text.getToken(i - 1).is(".", "INTO", "INSERT", "REPLACE", "IGNORE", "CALL");
            String replacement = null;
            if (token.is("(")) {
                contexts[token.depth() + 1] = new Context(
                        context.clause(),
                        text.getToken(i - 1).is("IN") && text.getToken(i - 2).isName());
            } else if (token.isAnyOf(CLAUSES)) {
                contexts[token.depth()] = new Context(token.word(), false);
            } else if (isCall && !NamedLocks.identifiesOwner(text, i)) {
                replacement = formatFunction(token.text().toUpperCase(Locale.ROOT), context);
            } else if (token.kind() == SqlToken.Kind.SYSTEM_VARIABLE) {
                replacement = formatSystemVariable(SetStatement.getSessionVariableName(token), context);
            } else if (token.kind() == SqlToken.Kind.USER_VARIABLE
                    && KEY_CLAUSES.contains(context.clause())
                    && !assignedNames.contains(VariableUsage.getName(token))) {
                replacement = formatUserVariable(text, i, context);
            }
            if (replacement != null) {
                rewrite.replace(new Span(i, isCall ? i + 3 : i + 1), " " + replacement + " ");
                editedIndexes.set(i);
            }
        }
        return editedIndexes;
    }

    private @Nullable String formatFunction(String name, Context context) throws UnsupportedStatementException {
        SessionState state = session.getState();
        return switch (name) {
            case LastInsertId.FUNCTION -> formatUnsigned(state.lastInsertId.getValue(), context);
            case "FOUND_ROWS" -> "CAST(" + state.diagnostics.getFoundRows() + " AS SIGNED)";
            case "ROW_COUNT" -> "CAST(" + state.diagnostics.getRowCount() + " AS SIGNED)";
            default -> state.getFunctions().get(name);
        };
    }

    /** A plain number can be a shard key. In a query's other clauses it would have another type, or be a position. */
    private static String formatUnsigned(Object number, Context context) {
        return context.clause().equals("SELECT") || context.clause().equals("BY")
                ? "CAST(" + number + " AS UNSIGNED)"
                : number.toString();
    }

    private @Nullable String formatSystemVariable(String name, Context context) throws UnsupportedStatementException {
        Object value = findSystemValue(name);
        if (value instanceof Number) {
            return BOOLEAN_VARIABLES.contains(name) ? "CAST(" + value + " AS SIGNED)" : formatUnsigned(value, context);
        } else if (value instanceof String text) {
            return "CONCAT(" + SqlQuoting.toStringLiteral(text) + ")";
        }
        return value == null ? null : "CONVERT(NULL USING utf8mb4)";
    }

    /** Returns null if a borrowed connection has the session's value. */
    private @Nullable Object findSystemValue(String name) throws UnsupportedStatementException {
        SessionState state = session.getState();
        return switch (name) {
            case AUTOCOMMIT -> session.isAutoCommit() ? 1 : 0;
            case READ_ONLY -> session.isReadOnly() ? 1 : 0;
            case SessionVariableApplier.ISOLATION -> session.getIsolation();
            case LastInsertId.VARIABLE, "identity" -> state.lastInsertId.getValue();
            case "warning_count" -> state.diagnostics.getWarnings().size();
            case "error_count" -> state.diagnostics.getErrors().size();
            default -> state.getSystemVariables().virtual().get(name);
        };
    }

    /** Returns null if the variable cannot be a shard key, or no literal is equivalent to it. */
    private @Nullable String formatUserVariable(TokenizedStatement text, int index, Context context)
            throws UnsupportedStatementException {
        UserValue value = session.getState().getUserVariables().getValue(VariableUsage.getName(text.getToken(index)));
        SqlToken previous = text.getToken(index - 1);
        SqlToken next = text.getToken(index + 1);
        boolean isListItem = previous.is("(", ",") && next.is(",", ")");
        boolean isColumnOperand = (isListItem
                        && (context.isInList()
                                || (context.clause().startsWith("VALUE")
                                        && next.depth() + (next.is(")") ? 1 : 0) == 1)))
                || (previous.is("=") && text.getToken(index - 2).isName());
        if (value == null) {
            return isColumnOperand ? "NULL" : null;
        } else if (value.bytes().length > MAX_KEY_LENGTH) {
            return null;
        }
        String operand = value.toOperand();
        return operand == null && isColumnOperand && !next.is("COLLATE") ? value.toColumnOperand() : operand;
    }

    static boolean showsVariables(TokenizedStatement text) {
        return text.getToken(0).is("SHOW")
                && text.getToken(text.getToken(1).is("SESSION", "LOCAL") ? 2 : 1)
                        .is("VARIABLES");
    }

    /** Replaces the pooled connection's values in the result of {@code SHOW VARIABLES}. */
    QueryResult substituteShownValues(QueryResult result) {
        Rows.Buffered shown = result.getBufferedRows();
        List<byte[][]> rows = new ArrayList<>();
        for (byte[][] row : shown.values()) {
            String value = formatShownValue(new String(row[0], UTF_8));
            rows.add(value == null ? row : new byte[][] {row[0], value.getBytes(UTF_8)});
        }
        return QueryResult.of(new Rows.Computed(shown.columns(), rows), result.warnings());
    }

    @Nullable
    String formatShownValue(String name) {
        try {
            Object value = findSystemValue(name);
            if (value instanceof Number number && BOOLEAN_VARIABLES.contains(name)) {
                return number.intValue() == 0 ? "OFF" : "ON";
            }
            return value == null ? null : value == BindValue.Marker.NULL ? "" : value.toString();
        } catch (UnsupportedStatementException e) {
            // An unknown last_insert_id must not fail the whole list.
            return "";
        }
    }
}

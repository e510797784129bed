package io.ringshift.cluster.validation;

import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.mysql.TriggerDefinition;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The tables that a trigger names, the routines that it may call, and the columns of NEW that it sets. */
final class TriggerBodyAnalyzer {
    /** How a statement uses a table. */
    enum AccessType {
        READ,
        INSERT,
        CHANGE
    }

    /** A table or routine, with the database in front of it if the trigger writes one. */
    record ObjectReference(String database, String name, AccessType accessType, int tokenIndex) {
        @Override
        public String toString() {
            return database.isEmpty() ? name : database + "." + name;
        }
    }

    /** Parser state for one level of parentheses. */
    private static final class Clause {
        @Nullable
        AccessType accessType;

        boolean listsTables;
    }

    final List<ObjectReference> tables = new ArrayList<>();
    final List<ObjectReference> procedures = new ArrayList<>();
    /** Everything that is written like a call, built-in functions too. */
    final List<ObjectReference> functions = new ArrayList<>();

    final SqlTokens tokens;

    private final List<String> assignedColumns = new ArrayList<>();

    TriggerBodyAnalyzer(TriggerDefinition trigger) {
        tokens = SqlTokens.of(trigger.body(), trigger.sqlMode());
        Deque<Clause> outerClauses = new ArrayDeque<>();
        Clause clause = new Clause();
        boolean expectsTableName = false;
        for (int i = 0; i < tokens.size(); i++) {
            SqlToken token = tokens.get(i);
            if (token.is("(")) {
                Clause inner = new Clause();
                inner.accessType = expectsTableName ? clause.accessType : null;
                inner.listsTables = expectsTableName;
                outerClauses.push(clause);
                clause = inner;
            } else if (token.is(")")) {
                clause = outerClauses.isEmpty() ? clause : outerClauses.pop();
                expectsTableName = false;
            } else if (tokens.get(i - 1).is(".")) {
                expectsTableName = false;
            } else if (expectsTableName && !token.is("SELECT", "WITH", "FROM", "LATERAL", "VALUES", "TABLE")) {
                expectsTableName = token.is("INTO", "IGNORE", "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "{")
                        || tokens.matchesAt(i - 1, "{", "OJ");
                if (!expectsTableName) {
                    tables.add(parseReferenceAt(i, Objects.requireNonNullElse(clause.accessType, AccessType.READ)));
                }
            } else {
                recordCallOrAssignment(i, outerClauses.isEmpty());
                expectsTableName = precedesTableName(i, clause);
            }
        }
    }

    private boolean precedesTableName(int i, Clause clause) {
        SqlToken token = tokens.get(i);
        if (token.is("INSERT", "REPLACE") && !tokens.get(i + 1).is("(")) {
            clause.accessType = AccessType.INSERT;
            return true;
        }
        if (token.is("DELETE", "UPDATE") && !tokens.get(i - 1).is("KEY", "FOR")) {
            clause.accessType = AccessType.CHANGE;
            clause.listsTables = true;
            return true;
        }
        if (token.is("TABLE")) {
            clause.accessType = AccessType.READ;
        }
        // An index hint's FOR JOIN, FOR ORDER BY or FOR GROUP BY is a part of the table list.
        if (tokens.get(i - 1).is("FOR") && token.is("JOIN", "ORDER", "GROUP")) {
            return false;
        }
        // Without a statement around it, FROM belongs to a function such as EXTRACT.
        if (token.is("FROM", "JOIN", "STRAIGHT_JOIN", "TABLE", "USING") && clause.accessType != null) {
            clause.listsTables = true;
            return !token.is("USING") || !tokens.get(i + 1).is("(");
        }
        if (token.is(";", "SELECT", "WHERE", "SET", "GROUP", "ORDER", "HAVING", "LIMIT", "INTO", "UPDATE")) {
            clause.accessType = token.is("SELECT") ? AccessType.READ : token.is(";") ? null : clause.accessType;
            clause.listsTables = false;
        }
        return token.is(",") && clause.listsTables;
    }

    private void recordCallOrAssignment(int i, boolean outermost) {
        if (tokens.get(i - 1).is("CALL")) {
            procedures.add(parseReferenceAt(i, AccessType.READ));
        } else if (tokens.get(tokens.get(i + 1).is(".") ? i + 3 : i + 1).is("(")) {
            functions.add(parseReferenceAt(i, AccessType.READ));
        } else if (outermost
                && tokens.get(i - 1).is("SET", ",")
                && tokens.get(i).getIdentifier().equalsIgnoreCase("NEW")
                && tokens.get(i + 1).is(".")
                && tokens.get(i + 3).is("=", ":=")) {
            assignedColumns.add(tokens.get(i + 2).getIdentifier());
        }
    }

    private ObjectReference parseReferenceAt(int i, AccessType accessType) {
        return tokens.get(i + 1).is(".")
                ? new ObjectReference(
                        tokens.get(i).getIdentifier(), tokens.get(i + 2).getIdentifier(), accessType, i)
                : new ObjectReference("", tokens.get(i).getIdentifier(), accessType, i);
    }

    boolean assignsColumn(String column) {
        return assignedColumns.stream().anyMatch(column::equalsIgnoreCase);
    }

    /** Whether {@code column} occurs unqualified, as in the column list of an INSERT. */
    boolean listsColumn(String column) {
        return IntStream.range(0, tokens.size())
                .anyMatch(i -> tokens.get(i).getIdentifier().equalsIgnoreCase(column)
                        && !tokens.get(i - 1).is("."));
    }
}

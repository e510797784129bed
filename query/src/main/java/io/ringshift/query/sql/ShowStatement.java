package io.ringshift.query.sql;

import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A SHOW or DESCRIBE statement about a database or its objects.
 *
 * @param nameIndex the index of the first token of the object's name, which may be its qualifier; -1 if there is none
 * @param databaseIndex the index of a database name that is not a qualifier; -1 if there is none
 * @param filterIndex the index at which LIKE or WHERE is, or would be
 */
public record ShowStatement(Kind kind, boolean isFull, int nameIndex, int databaseIndex, int filterIndex) {
    private static final Set<String> DESCRIBE_VERBS = Set.of("DESC", "DESCRIBE", "EXPLAIN");
    private static final Set<String> EXPLAINED_VERBS =
            Set.of("SELECT", "TABLE", "INSERT", "REPLACE", "UPDATE", "DELETE", "VALUES", "FOR");

    public enum Kind {
        DATABASES,
        TABLES,
        TABLE_STATUS,
        OPEN_TABLES,
        TRIGGERS,
        EVENTS,
        ROUTINE_STATUS,
        COLUMNS,
        INDEXES,
        CREATE_DATABASE,
        CREATE_TABLE,
        CREATE_VIEW,
        CREATE_TRIGGER,
        /** The definition or the code of a procedure, function or event. */
        PROGRAM;

        /** Whether it lists the objects of the default database, unless it names another. */
        public boolean listsDatabase() {
            return this == TABLES || this == TABLE_STATUS || this == TRIGGERS || this == EVENTS;
        }
    }

    /** Whether {@code verb} is EXPLAIN or one of its synonyms. */
    public static boolean isDescribeVerb(String verb) {
        return DESCRIBE_VERBS.contains(verb);
    }

    /** Returns null for any other statement, such as {@code SHOW VARIABLES} or {@code EXPLAIN SELECT}. */
    public static @Nullable ShowStatement parse(TokenizedStatement text) {
        if (isDescribeVerb(text.getVerb())) {
            return text.anyMatch(i -> text.getToken(i).isAnyOf(EXPLAINED_VERBS))
                    ? null
                    : ofObject(Kind.COLUMNS, text, 1);
        } else if (!text.getVerb().equals("SHOW")) {
            return null;
        }
        int index = text.getToken(1).is("EXTENDED") ? 2 : 1;
        boolean isFull = text.getToken(index).is("FULL");
        index += isFull ? 1 : 0;
        int next = index + 1;
        return switch (text.getToken(index).word()) {
            case "DATABASES", "SCHEMAS" -> new ShowStatement(Kind.DATABASES, isFull, -1, -1, next);
            case "TABLES" -> ofListing(Kind.TABLES, isFull, text, -1, next);
            case "TRIGGERS" -> ofListing(Kind.TRIGGERS, isFull, text, -1, next);
            case "EVENTS" -> ofListing(Kind.EVENTS, isFull, text, -1, next);
            case "TABLE" ->
                text.getToken(next).is("STATUS") ? ofListing(Kind.TABLE_STATUS, isFull, text, -1, next + 1) : null;
            case "OPEN" -> ofListing(Kind.OPEN_TABLES, isFull, text, -1, next + 1);
            case "COLUMNS", "FIELDS" -> ofListing(Kind.COLUMNS, isFull, text, next + 1, skipName(text, next + 1));
            case "INDEX", "INDEXES", "KEYS" ->
                ofListing(Kind.INDEXES, isFull, text, next + 1, skipName(text, next + 1));
            case "PROCEDURE", "FUNCTION" ->
                text.getToken(next).is("CODE")
                        ? ofObject(Kind.PROGRAM, text, next + 1)
                        : new ShowStatement(Kind.ROUTINE_STATUS, isFull, -1, -1, next + 1);
            case "CREATE" -> parseCreate(text, next);
            default -> null;
        };
    }

    private static @Nullable ShowStatement parseCreate(TokenizedStatement text, int kindIndex) {
        return switch (text.getToken(kindIndex).word()) {
            case "DATABASE", "SCHEMA" ->
                new ShowStatement(Kind.CREATE_DATABASE, false, -1, text.size() - 1, text.size());
            case "TABLE" -> ofObject(Kind.CREATE_TABLE, text, kindIndex + 1);
            case "VIEW" -> ofObject(Kind.CREATE_VIEW, text, kindIndex + 1);
            case "TRIGGER" -> ofObject(Kind.CREATE_TRIGGER, text, kindIndex + 1);
            case "PROCEDURE", "FUNCTION", "EVENT" -> ofObject(Kind.PROGRAM, text, kindIndex + 1);
            default -> null;
        };
    }

    private static ShowStatement ofObject(Kind kind, TokenizedStatement text, int nameIndex) {
        return new ShowStatement(kind, false, nameIndex, -1, skipName(text, nameIndex));
    }

    /** {@code fromIndex} is where the optional {@code FROM database} starts. */
    private static ShowStatement ofListing(
            Kind kind, boolean isFull, TokenizedStatement text, int nameIndex, int fromIndex) {
        return text.getToken(fromIndex).is("FROM", "IN")
                ? new ShowStatement(kind, isFull, nameIndex, fromIndex + 1, fromIndex + 2)
                : new ShowStatement(kind, isFull, nameIndex, -1, fromIndex);
    }

    private static int skipName(TokenizedStatement text, int nameIndex) {
        return nameIndex + (text.getToken(nameIndex + 1).is(".") ? 3 : 1);
    }

    /** Returns the database that the statement names; null if it uses the default database. */
    public @Nullable String findDatabase(TokenizedStatement text) {
        if (databaseIndex >= 0) {
            return text.getToken(databaseIndex).text();
        }
        return nameIndex >= 0 && text.getToken(nameIndex + 1).is(".")
                ? text.getToken(nameIndex).text()
                : null;
    }

    /** Returns the table or view that the statement describes, or null. */
    public @Nullable TableRef findTable(TokenizedStatement text) {
        if (nameIndex < 0 || kind == Kind.CREATE_TRIGGER || kind == Kind.PROGRAM) {
            return null;
        }
        return TableRef.withoutAlias(text, findDatabase(text), skipName(text, nameIndex) - 1);
    }
}

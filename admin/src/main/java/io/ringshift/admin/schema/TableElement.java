package io.ringshift.admin.schema;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import java.util.StringJoiner;
import java.util.function.UnaryOperator;

/** One column, index or constraint of a table, as SHOW CREATE TABLE prints it. */
public record TableElement(String sql, SqlTokens tokens) {
    public enum Kind {
        COLUMN,
        UNIQUE_KEY,
        /** A plain or spatial index. */
        INDEX,
        FULLTEXT,
        FOREIGN_KEY,
        CHECK
    }

    static TableElement of(String sql) {
        return new TableElement(sql, SqlTokens.of(sql));
    }

    public Kind getKind() {
        return switch (tokens.get(0).word()) {
            case "PRIMARY", "UNIQUE" -> Kind.UNIQUE_KEY;
            case "KEY", "SPATIAL" -> Kind.INDEX;
            case "FULLTEXT" -> Kind.FULLTEXT;
            case "CONSTRAINT" -> tokens.get(2).is("FOREIGN") ? Kind.FOREIGN_KEY : Kind.CHECK;
            default -> Kind.COLUMN;
        };
    }

    public String getName() {
        return tokens.get(0).is("PRIMARY")
                ? "PRIMARY"
                : tokens.list().stream()
                        .filter(token -> token.kind() == SqlToken.Kind.NAME)
                        .findFirst()
                        .orElseThrow()
                        .text();
    }

    /** The first column of an index. */
    String getLeadingColumn() {
        return tokens.get(tokens.indexOf("(") + 1).getIdentifier();
    }

    /** With {@code replacement} in place of the tokens from {@code first} to {@code last}. */
    public TableElement replaceTokens(int first, int last, String replacement) {
        return of(sql.substring(0, tokens.get(first).start())
                + replacement
                + sql.substring(tokens.get(last).end()));
    }

    TableElement withRenamedReferences(UnaryOperator<String> constraint, UnaryOperator<String> table) {
        TableElement element = this;
        if (getKind() == Kind.FOREIGN_KEY) {
            int parent = tokens.indexOf("REFERENCES") + 1;
            if (!tokens.get(parent + 1).is(".")) {
                element = replaceTokens(
                        parent,
                        parent,
                        SqlQuoting.quote(table.apply(tokens.get(parent).getIdentifier())));
            }
        }
        return tokens.get(0).is("CONSTRAINT")
                ? element.replaceTokens(1, 1, SqlQuoting.quote(constraint.apply(getName())))
                : element;
    }

    /**
     * A column without the collation that it only inherits. The server prints that one with no character set before it,
     * and would take it back as the column's own.
     */
    TableElement withoutInheritedCollation() {
        int afterType = tokens.get(2).is("(") ? tokens.indexOf(")") + 1 : 2;
        return getKind() == Kind.COLUMN && tokens.get(afterType).is("COLLATE")
                ? of(sql.substring(0, tokens.get(afterType - 1).end())
                        + sql.substring(tokens.get(afterType + 1).end()))
                : this;
    }

    /**
     * Returns the SQL that must be equal on two shards. It omits comments, constraint names and what servers print
     * differently.
     */
    String toCanonicalSql() {
        StringJoiner canonical = new StringJoiner(" ");

        int i = tokens.get(0).is("CONSTRAINT") ? 2 : 0;
        while (i < tokens.size()) {
            SqlToken token = tokens.get(i);

            if (token.depth() == 0 && token.is("COMMENT", "COLLATE")) {
                i += 2;
            } else if ((token.depth() == 0 && token.is("CHARACTER"))
                    || (token.is("ON") && tokens.get(i + 2).is("RESTRICT"))) {
                i += 3;
            } else {
                if (!token.word().startsWith("_")) {
                    canonical.add(tokens.getSource(i));
                }
                i++;
            }
        }
        return canonical + (sql.contains("/*!80023 INVISIBLE */") ? " INVISIBLE" : "");
    }
}

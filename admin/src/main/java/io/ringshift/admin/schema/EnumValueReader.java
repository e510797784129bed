package io.ringshift.admin.schema;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import java.util.List;

/**
 * Reads the exact labels of an ENUM or SET. The server prints '?' for each of their characters that utf8mb3 lacks, such
 * as emoji.
 */
final class EnumValueReader {
    private static final String TEMP_TABLE = "_ringshift_members";

    private EnumValueReader() {}

    /** Returns {@code column} with its exact labels, which are read from a temporary table of its type. */
    static TableElement restoreLabels(AdminConnection session, String table, TableElement column) {
        SqlTokens tokens = column.tokens();
        if (column.getKind() != TableElement.Kind.COLUMN || !tokens.get(1).is("ENUM", "SET")) {
            return column;
        }
        List<SqlToken> labels = tokens.slice(3, tokens.indexOf(")")).list().stream()
                .filter(SqlToken::isValue)
                .toList();
        TableElement restored = column;
        for (int i = 0; i < labels.size(); i++) {
            if (labels.get(i).text().contains("?")) {
                String number = Long.toUnsignedString(tokens.get(1).is("SET") ? 1L << i : i + 1);
                int index = tokens.list().indexOf(labels.get(i));
                restored = restored.replaceTokens(index, index, readLabel(session, table, column.getName(), number));
            }
        }
        return restored;
    }

    private static String readLabel(AdminConnection session, String table, String column, String number) {
        session.update("CREATE /* ringshift */ TEMPORARY TABLE " + TEMP_TABLE
                + " (n INT NOT NULL DEFAULT 0 PRIMARY KEY) SELECT " + SqlQuoting.quote(column) + " AS m FROM "
                + SqlQuoting.quote(table) + " LIMIT 0");
        try {
            session.update("INSERT INTO " + TEMP_TABLE + " (m) VALUES (" + number + ")");
            String label = session.queryString("SELECT CONVERT(m USING utf8mb4) FROM " + TEMP_TABLE)
                    .orElseThrow();
            return SqlDialect.DEFAULT.quoteString(label);
        } finally {
            session.update("DROP /* ringshift */ TEMPORARY TABLE " + TEMP_TABLE);
        }
    }
}

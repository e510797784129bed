package io.ringshift.query.scatter;

import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.sql.ShardStatement;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A column that is fetched from the shards and sent to the home shard.
 *
 * @param source the underlying table column; null for an expression
 */
public record GatheredColumn(String name, SchemaCatalog.@Nullable Column source) {
    /** A plain CHAR has the connection's character set, which may lack some characters. */
    private static final String AS_TEXT = "CAST($0 AS CHAR CHARACTER SET utf8mb4)";

    /** The kinds of column whose MIN and MAX do not sort as their text does. */
    static final Set<String> TYPES_REQUIRING_SOURCE_COLUMN = Set.of("float", "enum", "set");

    public boolean isEnumOrSet() {
        return source != null && (source.kind().equals("enum") || source.kind().equals("set"));
    }

    /** Returns the expression that a shard must select so that the text form of {@code value} is lossless. */
    ShardStatement toSelectExpression(ShardStatement value) {
        return toLosslessExpression(source == null ? "" : source.kind(), value);
    }

    /** As {@link #toSelectExpression}, for a value whose type has the name {@code kind}. */
    public static ShardStatement toLosslessExpression(String kind, ShardStatement value) {
        String template = switch (kind) {
            case "float" -> "CAST($0 AS DOUBLE)";
            // Text cannot tell an ENUM's error value from an empty member, nor where a member sorts.
            case "enum", "set" -> "CONCAT(CAST($0 AS UNSIGNED), ':', $0)";
            case "bit" -> "CAST($0 AS UNSIGNED)";
            // JSON text cannot mark a number as DECIMAL or a string as a date. For such a document the shard returns an
            // empty string.
            case "json" ->
                "IF(CAST(" + AS_TEXT + " AS JSON) <=> $0 AND CAST(CAST(" + AS_TEXT
                        + " AS JSON) AS BINARY) <=> CAST($0 AS BINARY), " + AS_TEXT + ", '')";
            // Text is ambiguous in the hour that repeats when daylight saving time ends.
            case "timestamp" -> "IF(UNIX_TIMESTAMP($0) <> UNIX_TIMESTAMP(" + AS_TEXT + "), '', " + AS_TEXT + ")";
            default -> "$0";
        };
        return ShardStatement.fillTemplate(template, value);
    }
}

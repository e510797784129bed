package io.ringshift.query.sql;

import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * SQL and bind values sent to one shard, or a fragment of them.
 *
 * @param parameters null if the statement is not a prepared one
 */
public record ShardStatement(String sql, @Nullable List<BindValue> parameters) {
    public static ShardStatement of(String sql) {
        return new ShardStatement(sql, null);
    }

    public static ShardStatement of(BindValue value) {
        return new ShardStatement("?", List.of(value));
    }

    /**
     * Substitutes {@code fragments} for the placeholders {@code $0}, {@code $1} and so on. A placeholder may occur more
     * than once.
     */
    public static ShardStatement fillTemplate(String template, ShardStatement... fragments) {
        List<ShardStatement> parts = new ArrayList<>();
        int from = 0;
        for (int placeholderIndex = template.indexOf('$');
                placeholderIndex >= 0;
                placeholderIndex = template.indexOf('$', from)) {
            parts.add(of(template.substring(from, placeholderIndex)));
            parts.add(fragments[template.charAt(placeholderIndex + 1) - '0']);
            from = placeholderIndex + 2;
        }
        parts.add(of(template.substring(from)));
        return join("", parts);
    }

    public static ShardStatement join(String separator, List<ShardStatement> fragments) {
        StringJoiner sql = new StringJoiner(separator);
        List<BindValue> parameters = null;
        for (ShardStatement fragment : fragments) {
            sql.add(fragment.sql);
            if (fragment.parameters != null) {
                parameters = parameters == null ? new ArrayList<>() : parameters;
                parameters.addAll(fragment.parameters);
            }
        }
        return new ShardStatement(sql.toString(), parameters);
    }

    /** Returns {@code keyword} followed by the joined {@code fragments}, or empty SQL if there are none. */
    public static ShardStatement createClause(String keyword, String separator, List<ShardStatement> fragments) {
        return fragments.isEmpty() ? of("") : fillTemplate(" " + keyword + " $0 ", join(separator, fragments));
    }
}

package io.ringshift.query.sql;

import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.SetMultimap;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The optimizer hints that apply to a whole SELECT, and so to each statement that the driver derives from it. The
 * server reads hints only from a comment that directly follows {@code SELECT}, up to the first one that it does not know.
 *
 * @param variables the value of each {@code SET_VAR} as written, by the variable's name in lower case
 * @param timeoutMillis that of {@code MAX_EXECUTION_TIME}; 0 for none
 * @param resourceGroup that of {@code RESOURCE_GROUP}, as written
 */
public record OptimizerHints(
        Map<String, String> variables,
        long timeoutMillis,
        @Nullable String resourceGroup) {
    private static final String INDEX_LEVEL =
            "(?:NO_)?(?:(?:JOIN_|GROUP_|ORDER_)?INDEX|INDEX_MERGE|MRR|ICP|RANGE_OPTIMIZATION|SKIP_SCAN)";
    private static final String STATEMENT_LEVEL = "SET_VAR|MAX_EXECUTION_TIME|RESOURCE_GROUP";
    private static final String OTHER_LEVELS = "(?:NO_)?(?:BKA|BNL|HASH_JOIN|MERGE|SEMIJOIN|DERIVED_CONDITION_PUSHDOWN)"
            + "|JOIN_(?:FIXED_ORDER|ORDER|PREFIX|SUFFIX)|SUBQUERY|QB_NAME";
    private static final Pattern COMMENT = Pattern.compile("(?s)\\s*+/\\*\\+(.*?)\\*/");
    private static final Pattern HINT = Pattern.compile("(?i)\\G\\s*+(" + INDEX_LEVEL + "|" + STATEMENT_LEVEL + "|"
            + OTHER_LEVELS + ")\\s*+\\(((?:'[^']*+'|\"[^\"]*+\"|`[^`]*+`|[^()'\"`]++)*+)\\)");
    private static final Pattern ASSIGNMENT = Pattern.compile("(?s)`?(\\w+)`?\\s*=\\s*(.+)");
    private static final Pattern TABLE_AND_INDEXES =
            Pattern.compile("(?s)(?:@\\S+\\s+)?(`[^`]+`|[^\\s@]+)(?:@\\S+)?(.*)");

    private record Hint(String name, String arguments) {
        boolean isStatementLevel() {
            return name.matches(STATEMENT_LEVEL);
        }

        /** This hint without query block names, by the label of its table; null unless it is about a table's indexes. */
        Map.@Nullable Entry<String, Hint> toIndexHint() {
            Matcher parts = TABLE_AND_INDEXES.matcher(arguments);
            return name.matches(INDEX_LEVEL) && parts.matches()
                    ? Map.entry(parts.group(1).replace("`", ""), new Hint(name, parts.group(1) + parts.group(2)))
                    : null;
        }

        @Override
        public String toString() {
            return name + "(" + arguments + ")";
        }
    }

    public static OptimizerHints read(TokenizedStatement text) throws UnsupportedStatementException {
        Map<String, String> variables = new LinkedHashMap<>();
        long timeoutMillis = -1;
        String resourceGroup = null;
        int top = findTopSelect(text);
        for (int select : findSelects(text)) {
            Map<String, String> ofBlock = new LinkedHashMap<>();
            for (Hint hint : parseAfter(text, select)) {
                Matcher assignment = ASSIGNMENT.matcher(hint.arguments());
                if (hint.name().equals("SET_VAR") && assignment.matches()) {
                    ofBlock.putIfAbsent(assignment.group(1).toLowerCase(Locale.ROOT), assignment.group(2));
                } else if (select == top && hint.name().equals("RESOURCE_GROUP") && resourceGroup == null) {
                    resourceGroup = hint.arguments();
                } else if (select == top && hint.name().equals("MAX_EXECUTION_TIME") && timeoutMillis < 0) {
                    timeoutMillis = hint.arguments().matches("\\d{1,10}") ? Long.parseLong(hint.arguments()) : 0;
                }
            }
            for (Map.Entry<String, String> variable : ofBlock.entrySet()) {
                if (!variables
                        .computeIfAbsent(variable.getKey(), name -> variable.getValue())
                        .equals(variable.getValue())) {
                    throw new UnsupportedStatementException("A query across shards has conflicting SET_VAR hints for '"
                            + variable.getKey() + "'. Keep one of them.");
                }
            }
        }
        return new OptimizerHints(variables, Math.max(0, timeoutMillis), resourceGroup);
    }

    /** Returns these hints with {@code variable} set to {@code value}, or not set if that is null. */
    public OptimizerHints withVariable(String variable, @Nullable String value) {
        Map<String, String> changed = new LinkedHashMap<>(variables);
        changed.compute(variable, (name, previous) -> value);
        return new OptimizerHints(changed, timeoutMillis, resourceGroup);
    }

    /** Returns these hints with the rest of the timeout, so that it bounds the sum of several statements. */
    public OptimizerHints afterElapsed(long elapsedMillis) {
        return new OptimizerHints(
                variables, timeoutMillis == 0 ? 0 : Math.max(1, timeoutMillis - elapsedMillis), resourceGroup);
    }

    /**
     * Returns {@code statement} with these hints in place of its own statement-level ones.
     *
     * @param copiedTables the tables that were replaced by copies without indexes, whose index hints are dropped
     */
    public ShardStatement applyTo(BoundStatement statement, List<TableRef> copiedTables) {
        TokenizedStatement text = statement.text();
        Set<String> copiedLabels = copiedTables.stream().map(TableRef::getLabel).collect(Collectors.toSet());
        Predicate<Hint> isKept = hint -> !hint.isStatementLevel()
                && Stream.ofNullable(hint.toIndexHint()).noneMatch(entry -> copiedLabels.contains(entry.getKey()));
        SqlRewriter rewrite = new SqlRewriter(statement);
        int top = findTopSelect(text);
        for (int select : findSelects(text)) {
            List<Hint> written = parseAfter(text, select);
            if (select == top || !written.isEmpty()) {
                // The statement's own comment no longer follows SELECT directly, so the server ignores it.
                rewrite.insertAfter(
                        select,
                        toComment(Stream.concat(
                                select == top ? toHints() : Stream.empty(),
                                written.stream().filter(isKept))));
            }
        }
        return rewrite.build();
    }

    private Stream<Hint> toHints() {
        List<Hint> hints = new ArrayList<>();
        if (timeoutMillis > 0) {
            hints.add(new Hint("MAX_EXECUTION_TIME", String.valueOf(timeoutMillis)));
        }
        variables.forEach((name, value) -> hints.add(new Hint("SET_VAR", name + " = " + value)));
        if (resourceGroup != null) {
            hints.add(new Hint("RESOURCE_GROUP", resourceGroup));
        }
        return hints.stream();
    }

    /** Returns the hint comment of the outermost query, for a query that has its FROM clause. */
    public static ShardStatement copyOutermost(TokenizedStatement text) {
        List<Hint> hints = parseAfter(text, findTopSelect(text));
        return ShardStatement.of(hints.isEmpty() ? "" : toComment(hints.stream()));
    }

    /** Returns a function from a table to a comment with the hints about its indexes, for a query of that table alone. */
    public static Function<TableRef, ShardStatement> readIndexHints(TokenizedStatement text) {
        SetMultimap<String, Hint> hintsByLabel = LinkedHashMultimap.create();
        for (int select : findSelects(text)) {
            for (Hint hint : parseAfter(text, select)) {
                Map.Entry<String, Hint> indexHint = hint.toIndexHint();
                if (indexHint != null) {
                    hintsByLabel.put(indexHint.getKey(), indexHint.getValue());
                }
            }
        }
        return table -> ShardStatement.of(
                hintsByLabel.containsKey(table.getLabel())
                        ? toComment(hintsByLabel.get(table.getLabel()).stream())
                        : "");
    }

    private static String toComment(Stream<Hint> hints) {
        String list = hints.map(Hint::toString).collect(Collectors.joining(" "));
        return list.isEmpty() ? " /* */ " : " /*+ " + list + " */ ";
    }

    private static int findTopSelect(TokenizedStatement text) {
        int select = text.getVerbIndex();
        while (select < text.size() && !text.getToken(select).is("SELECT")) {
            select++;
        }
        return select;
    }

    private static List<Integer> findSelects(TokenizedStatement text) {
        return IntStream.range(0, text.size())
                .filter(i -> text.getToken(i).is("SELECT"))
                .boxed()
                .toList();
    }

    private static List<Hint> parseAfter(TokenizedStatement text, int select) {
        Matcher comment = COMMENT.matcher(text.sql).region(text.getToken(select).end(), text.sql.length());
        return !comment.lookingAt()
                ? List.of()
                : HINT.matcher(comment.group(1))
                        .results()
                        .map(hint -> new Hint(
                                hint.group(1).toUpperCase(Locale.ROOT),
                                hint.group(2).strip()))
                        .toList();
    }
}

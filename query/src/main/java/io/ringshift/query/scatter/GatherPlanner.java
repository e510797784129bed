package io.ringshift.query.scatter;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.Shard;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;

/**
 * Plans any read-only query by replacing each sharded table with a copy of the columns and rows that the query needs.
 * The home shard runs the otherwise unchanged query.
 */
public final class GatherPlanner {
    private static final Set<String> BEFORE_STAR =
            Set.of("SELECT", "DISTINCT", "DISTINCTROW", "ALL", "STRAIGHT_JOIN", "HIGH_PRIORITY", ",");

    private static final Set<String> NUMERIC_CONTEXT_KEYWORDS =
            Set.of("COUNT", "SUM", "AVG", "MIN", "MAX", "OVER", "USING", "WHERE", "ON", "AND", "OR", "NOT");
    private static final Set<String> TEXT_OPERATORS = Set.of("LIKE", "REGEXP", "RLIKE", "||");

    private final TokenizedStatement text;

    /** The token indexes of each name in the statement. */
    private final Map<String, List<Integer>> nameIndexes = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

    /** The labels that precede {@code .*}. */
    private final Set<String> starLabels = new TreeSet<>(String.CASE_INSENSITIVE_ORDER);

    private final Map<String, Boolean> textUsageByColumn = new HashMap<>();
    private boolean selectsAllTables;

    /** Scans the statement once, because it may have thousands of table references. */
    private GatherPlanner(BoundStatement statement) {

        this.text = statement.text();

        for (int i = 0; i < text.size(); i++) {
            SqlToken token = text.getToken(i);
            SqlToken before = text.getToken(i - 1);
            if (token.isName()) {
                nameIndexes
                        .computeIfAbsent(token.text(), name -> new ArrayList<>())
                        .add(i);
            } else if (token.is("*") && before.is(".")) {
                starLabels.add(text.getToken(i - 2).text());
            }
            selectsAllTables |= token.is("NATURAL")
                    || (token.is("*")
                            && (before.isAnyOf(BEFORE_STAR) || before.word().startsWith("SQL_")));
        }
    }

    /** {@code homeRewriter} creates a rewriter in which all other tables have their physical names on the home shard. */
    public static PostProcessing.Gather of(
            BoundStatement statement, StatementPlan.Query query, Function<Shard, SqlRewriter> homeRewriter)
            throws UnsupportedStatementException {
        TokenizedStatement text = statement.text();
        if (text.hasKeyword("AGAINST") || text.hasKeyword("TABLE")) {
            throw new UnsupportedStatementException(
                    "MATCH and TABLE are not supported in a query that combines rows of several shards. Filter by "
                            + query.getQualifiedKeyName() + " with =, or make it a plain SELECT of one table.");
        }
        if (text.anyMatch(i -> text.isCallAt(i, "DEFAULT"))) {
            throw new UnsupportedStatementException(
                    "DEFAULT() is not supported in a query that combines rows of several shards."
                            + " Write the default value as a literal, or filter by " + query.getQualifiedKeyName()
                            + " with =.");
        }
        GatherPlanner planner = new GatherPlanner(statement);
        Map<TableRef, List<GatheredColumn>> copiedColumns = new LinkedHashMap<>();
        for (TableRef table : query.sharded()) {
            copiedColumns.put(
                    table,
                    planner.findUsedColumns(
                            table, Objects.requireNonNull(query.columns().get(table))));
        }
        List<PostProcessing.Part> parts = PartPlanner.createParts(statement, query, copiedColumns);
        List<TableRef> copiedTables = parts.stream()
                .filter(part -> !part.isKeyQuery())
                .map(part -> Objects.requireNonNull(part.table()))
                .toList();
        ColumnResolver resolver = new ColumnResolver(statement, query.columns());
        boolean convertsToDate = text.anyMatch(i -> DateConversions.startsAt(resolver, i));
        return new PostProcessing.Gather(text, copiedTables, convertsToDate, parts, (home, copies) -> {
            SqlRewriter rewrite = homeRewriter.apply(home);
            for (int i = 0; i < copies.size(); i++) {
                TableRef table = copiedTables.get(i);
                rewrite.replace(
                        new Span(table.index(), table.getEndIndex(text)),
                        ShardStatement.fillTemplate(
                                " $0 AS $1 ", copies.get(i), ShardStatement.of(SqlQuoting.quote(table.getLabel()))));
            }
            return rewrite.build();
        });
    }

    /** The statement with {@code LIMIT 0}. */
    public static ShardStatement withLimitZero(TokenizedStatement text, SqlRewriter rewrite) {
        int limit = text.findKeyword(0, Set.of("LIMIT"), 0);
        return (limit < text.size()
                        ? rewrite.replace(new Span(limit, text.size()), "LIMIT 0")
                        : rewrite.insertAfter(limit - 1, " LIMIT 0"))
                .build();
    }

    private List<GatheredColumn> findUsedColumns(TableRef table, List<SchemaCatalog.Column> columns)
            throws UnsupportedStatementException {
        boolean selectsAllColumns = selectsAllTables || starLabels.contains(table.getLabel());
        List<GatheredColumn> gatheredColumns = new ArrayList<>();
        for (SchemaCatalog.Column column : columns) {
            if (nameIndexes.containsKey(column.name()) || (selectsAllColumns && column.visible())) {
                if (selectsAllColumns && !column.visible()) {
                    throw new UnsupportedStatementException("* and the invisible column " + column.name()
                            + " cannot both be used in a cross-shard query. List the columns.");
                }
                if (column.isZerofill()
                        && textUsageByColumn.computeIfAbsent(
                                column.name(),
                                name -> nameIndexes.getOrDefault(name, List.of()).stream()
                                        .anyMatch(this::mayBeText))) {
                    throw new UnsupportedStatementException("The ZEROFILL column '" + column.name()
                            + "' loses its leading zeros in a query that"
                            + " combines rows of several shards. Write " + column.name() + " + 0 for the number, inside"
                            + " LPAD() for the text.");
                }
                gatheredColumns.add(new GatheredColumn(column.name(), column));
            }
        }
        return gatheredColumns;
    }

    /** Whether the column at an index is a whole argument of a function or operator that may take it as text. */
    private boolean mayBeText(int index) {
        if (text.getToken(text.getToken(index + 1).is("NOT") ? index + 2 : index + 1)
                .isAnyOf(TEXT_OPERATORS)) {
            return true;
        }
        int openParenIndex = index;
        while (openParenIndex > 0
                && text.getToken(openParenIndex).depth() >= text.getToken(index).depth()) {
            openParenIndex--;
        }
        SqlToken after = text.getToken(index + 1);
        SqlToken before = text.getToken(text.getToken(index - 1).is(".") ? index - 3 : index - 1);
        return text.getToken(openParenIndex - 1).isName()
                && !text.getToken(openParenIndex - 1).isAnyOf(NUMERIC_CONTEXT_KEYWORDS)
                && (before.is("(") || before.is(","))
                && (after.is(")") || after.is(",") || after.is("AS"))
                && !text.getToken(openParenIndex + 1).is("SELECT");
    }
}

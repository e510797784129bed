package io.ringshift.query.execute;

import com.google.common.base.Ascii;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.result.ColumnType;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The query of a coordinated write, extended by a lossless column for each column whose text is not.
 *
 * @param valueIndexes for each original column, the index of the column to read it from
 * @param types the original columns
 */
record SourceQuery(BoundStatement statement, List<Integer> valueIndexes, List<ResultColumn> types) {
    /** {@code destinations} has the column that stores each value, or is empty for an operand. */
    static SourceQuery plan(
            BoundStatement query,
            List<ResultColumn> types,
            List<Optional<SchemaCatalog.Column>> destinations,
            PlanCache plans)
            throws QueryException {
        TokenizedStatement text = query.text();
        boolean hasQuotient = text.anyMatch(i -> text.getToken(i).is("/") || text.isCallAt(i, "AVG"));
        BiFunction<Integer, ShardStatement, @Nullable ShardStatement> makeLossless =
                (index, value) -> ValueLiterals.toLosslessExpression(
                        value,
                        types.get(index),
                        destinations.get(index).orElse(null),
                        hasQuotient && types.get(index).getTableColumnLabel().isEmpty());
        List<Integer> lossyIndexes = IntStream.range(0, types.size())
                .filter(i -> makeLossless.apply(i, ValueLiterals.NULL) != null)
                .boxed()
                .toList();
        List<Integer> valueIndexes = IntStream.range(0, types.size())
                .mapToObj(i -> lossyIndexes.contains(i) ? types.size() + lossyIndexes.indexOf(i) : i)
                .toList();
        if (lossyIndexes.isEmpty()) {
            return new SourceQuery(query, valueIndexes, types);
        }
        BoundStatement extended = query;
        List<ShardStatement> items = listItems(query, types, plans);
        if (items.size() != types.size()) {
            List<String> names =
                    IntStream.range(0, types.size()).mapToObj(i -> "c" + i).toList();
            items = names.stream().map(ShardStatement::of).toList();
            extended = plans.bind(ShardStatement.fillTemplate(
                    "SELECT $1 FROM ($0) AS source_rows ($1)",
                    new SqlRewriter(query).build(new Span(0, text.size())),
                    ShardStatement.of(String.join(", ", names))));
        }
        List<ShardStatement> added = new ArrayList<>();
        for (int index : lossyIndexes) {
            added.add(Objects.requireNonNull(
                    makeLossless.apply(index, ShardStatement.fillTemplate("($0)", items.get(index)))));
        }
        return new SourceQuery(plans.bind(appendItems(extended, added)), valueIndexes, types);
    }

    /** Returns {@code query}, a single SELECT, with {@code items} at the end of its select list. */
    static ShardStatement appendItems(BoundStatement query, List<ShardStatement> items) {
        SqlRewriter rewrite = new SqlRewriter(query);
        int lastIndex = ClauseRanges.outermost(query.text()).findKeywordIndex("FROM") - 1;
        for (int i = 0; i < items.size(); i++) {
            rewrite.insertAfter(
                    lastIndex,
                    ShardStatement.fillTemplate(", $0 AS ringshift_item_" + lastIndex + "_" + i + " ", items.get(i)));
        }
        return rewrite.build();
    }

    /** Returns the expression of each column, or fewer if they cannot be told from the text. */
    private static List<ShardStatement> listItems(BoundStatement query, List<ResultColumn> types, PlanCache plans)
            throws QueryException {
        BoundStatement body = plans.bind(new SqlRewriter(query)
                .build(new Span(query.text().getVerbIndex(), query.text().size())));
        SelectStatement select = SelectStatement.parse(body.text());
        List<ShardStatement> items = new ArrayList<>();
        boolean hasExpandedStar = false;
        for (SelectStatement.Item item : select == null ? List.<SelectStatement.Item>of() : select.items()) {
            Span expression = item.expression();
            if (!body.text().getToken(expression.to() - 1).is("*")) {
                items.add(new SqlRewriter(body).build(expression));
                continue;
            }
            List<String> names = types.stream()
                    .skip(items.size())
                    .limit(types.size() - Objects.requireNonNull(select).items().size() + 1L)
                    .map(ResultColumn::getTableColumnLabel)
                    .toList();
            if (hasExpandedStar
                    || names.contains("")
                    || names.stream().map(Ascii::toLowerCase).distinct().count() < names.size()) {
                return List.of();
            }
            hasExpandedStar = true;
            String qualifier = body.text().getSourceText(new Span(expression.from(), expression.to() - 1));
            names.forEach(name -> items.add(ShardStatement.of(qualifier + SqlQuoting.quote(name))));
        }
        return items;
    }

    /** Returns the literal for the original column at {@code index}, given a row of {@link #statement} and its {@code columns}. */
    ShardStatement toLiteral(
            byte[][] row, List<ResultColumn> columns, int index, SchemaCatalog.@Nullable Column destination)
            throws UnsupportedStatementException {
        int valueIndex = valueIndexes.get(index);
        byte[] value = row[valueIndex];
        ColumnType type = types.get(index).getType();
        if (valueIndex == index || (type != ColumnType.JSON && type != ColumnType.TIMESTAMP)) {
            return ValueLiterals.toLiteral(value, columns.get(valueIndex), destination);
        } else if (row[index] != null && value != null && value.length == 0) {
            throw new UnsupportedStatementException(
                    "A value for " + Objects.requireNonNull(destination).name()
                            + " cannot be transferred between shards losslessly: "
                            + (type == ColumnType.JSON
                                    ? "it is a JSON document with a date, a decimal or a random value. Cast those to CHAR or DOUBLE."
                                    : "it is in the hour that the session's time zone repeats. Run SET time_zone = '+00:00' first."));
        }
        return ValueLiterals.toLiteral(row[index], columns.get(index), destination);
    }
}

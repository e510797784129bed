package io.ringshift.query.plan;

import io.ringshift.mysql.SqlToken;
import io.ringshift.query.sql.Assignment;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ConstantExpression;
import io.ringshift.query.sql.InsertStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;

/** Plans an INSERT or REPLACE whose rows are known only after a query. */
record CoordinatedInsertPlanner(TokenizedStatement text, WriteTable table) {
    private static final Set<String> QUERY_STARTS = Set.of("SELECT", "WITH", "TABLE", "VALUES", "(");

    CoordinatedWrite createPlan(BoundStatement statement, List<TableRef> refs, TableResolver tables)
            throws UnsupportedStatementException {
        List<CoordinatedWrite.Input> operands = new ArrayList<>();
        List<Assignment> updates = InsertStatement.onDuplicate(text);
        for (Assignment update : updates) {
            operands.addAll(WriteExpressions.findOperands(text, update.value()));
        }
        InsertStatement insert = InsertStatement.parse(text, table.ref(), table.getVisibleColumnNames());
        if (insert == null) {
            return planInsertSelect(refs, tables, updates, operands);
        }
        for (InsertStatement.Row row : insert.rows()) {
            for (int i = 0; i < Math.min(row.values().size(), insert.columns().size()); i++) {
                Span value = row.values().get(i);
                String column = insert.columns().get(i);
                if (WriteExpressions.needsOtherShards(text, value)
                        || isComputedRoutingValue(column, value)
                        || (table.isRoutingColumn(column) && ConstantExpression.isOpaqueExpression(statement, value))) {
                    WriteExpressions.rejectLastInsertId(text, value);
                    operands.add(new CoordinatedWrite.Input(value, table.findColumn(column)));
                }
            }
        }
        return new CoordinatedWrite.InsertValues(table, operands);
    }

    /** Whether a server must evaluate the shard key or the ID of some row. */
    boolean hasComputedRoutingValue(InsertStatement insert) {
        return IntStream.range(0, insert.columns().size())
                .filter(i -> table.isRoutingColumn(insert.columns().get(i)))
                .anyMatch(i -> insert.rows().stream()
                        .anyMatch(row -> isComputedRoutingValue(
                                insert.columns().get(i), row.values().get(i))));
    }

    private boolean isComputedRoutingValue(String column, Span value) {
        return table.isRoutingColumn(column)
                && !value.isEmpty()
                && !WriteExpressions.isDefault(text, value)
                && !ConstantExpression.isSupported(text, value);
    }

    /** Returns the columns that an insert from a query fills. */
    List<String> findQueryColumns() {
        int start = table.ref().aliasIndex();
        List<String> listed = text.splitItems(start + 1, findQueryStart() - 1).stream()
                .map(column -> text.getToken(column.to() - 1).text())
                .toList();
        return listed.isEmpty() ? table.getVisibleColumnNames() : listed;
    }

    private int findQueryStart() {
        int start = table.ref().aliasIndex();
        return text.getToken(start).is("(") && !text.getToken(start + 1).isAnyOf(QUERY_STARTS)
                ? text.findClosingParenthesis(start) + 1
                : start;
    }

    private CoordinatedWrite planInsertSelect(
            List<TableRef> refs,
            TableResolver tables,
            List<Assignment> updates,
            List<CoordinatedWrite.Input> subqueries)
            throws UnsupportedStatementException {
        int start = findQueryStart();
        if (!text.getToken(start).isAnyOf(QUERY_STARTS)) {
            throw UnsupportedStatementException.createSyntaxError(text, start);
        }
        int end = start;
        while (end < text.size() && !text.matchesKeywords(end, "ON", "DUPLICATE", "KEY")) {
            end++;
        }
        Span query = new Span(start, end);
        while (text.getToken(query.from()).is("(") && text.findClosingParenthesis(query.from()) == query.to() - 1) {
            query = new Span(query.from() + 1, query.to() - 1);
        }
        WriteExpressions.rejectLastInsertId(text, query);
        Set<String> sourceNames = listSourceNames(refs, tables, query);
        List<Span> sourceColumns = new ArrayList<>();
        for (Assignment update : updates) {
            for (int i = update.value().from(); i < update.value().to(); i++) {
                int index = i;
                if (subqueries.stream()
                                .noneMatch(input -> input.span().from() <= index
                                        && index < input.span().to())
                        && isSourceColumn(i, sourceNames)) {
                    sourceColumns.add(new Span(
                            !text.getToken(i - 1).is(".")
                                    ? i
                                    : text.getToken(i - 3).is(".") ? i - 4 : i - 2,
                            i + 1));
                }
            }
        }
        return new CoordinatedWrite.InsertSelect(
                table, findQueryColumns(), query, new Span(end, text.size()), sourceColumns, subqueries);
    }

    /** Returns the columns of the query's tables, and the aliases and column lists that its derived tables may define. */
    private Set<String> listSourceNames(List<TableRef> refs, TableResolver tables, Span query) {
        Set<String> names = new TreeSet<>(String.CASE_INSENSITIVE_ORDER);
        refs.forEach(ref -> tables.getColumns(ref.database(), ref.name()).forEach(column -> names.add(column.name())));
        for (int i = query.from(); i < query.to(); i++) {
            SqlToken next = text.getToken(i + 1);
            SqlToken token = text.getToken(i);
            if (token.isName()
                    && !token.word().matches("NULL|TRUE|FALSE|END|CURRENT_\\w+")
                    && (next.is(",") || next.is("FROM") || text.getToken(i - 1).is("AS"))) {
                names.add(token.text());
            }
        }
        return names;
    }

    private boolean isSourceColumn(int index, Set<String> sourceNames) {
        SqlToken token = text.getToken(index);
        if (!token.isName()
                || text.getToken(index + 1).is("(")
                || text.getToken(index + 1).is(".")) {
            return false;
        }
        return text.getToken(index - 1).is(".")
                ? !text.getToken(index - 2).text().equals(table.ref().name())
                : table.findColumn(token.text()) == null && sourceNames.contains(token.text());
    }
}

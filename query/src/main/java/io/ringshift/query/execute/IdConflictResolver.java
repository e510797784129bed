package io.ringshift.query.execute;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.plan.WriteTable;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.Warning;
import io.ringshift.query.route.RouteResult;
import io.ringshift.query.route.RouteStrategy;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.InsertStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.Topology;
import java.io.IOException;
import java.math.BigDecimal;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Completes an {@code INSERT IGNORE}, an upsert or a {@code REPLACE} of which an explicit ID exists under another shard key. The
 * shard of the new row cannot see that conflict.
 */
record IdConflictResolver(WriteSteps steps, WriteTable table, InsertStatement insert, List<Long> ids) {
    /** {@code duplicate} is the error of {@link ExplicitIdCheck}, which is thrown if the statement does not handle conflicts. */
    static QueryResult run(
            StatementExecutor executor,
            BoundStatement statement,
            RouteResult routing,
            Topology topology,
            QueryException duplicate)
            throws QueryException {
        if (!(executor.router.plans.getPlan(statement.text(), topology).access()
                instanceof StatementPlan.ShardedInsert target)) {
            throw duplicate;
        }
        InsertStatement insert = target.insert();
        WriteTable table = WriteTable.of(insert.table(), executor.router.plans.getTableResolver(topology));
        boolean skipsRows = !insert.writesEveryRow() && insert.onDuplicate().isEmpty();
        boolean changesRows =
                !insert.onDuplicate().isEmpty() || statement.text().getVerb().equals("REPLACE");
        if (!skipsRows
                && !(changesRows
                        && table.hasIdAsPrimaryKey()
                        && executor.transaction.keyEnforcer.allowsMultipleKeys())) {
            throw duplicate;
        }
        return WriteSteps.runAtomically(executor, statement, steps -> {
            IdConflictResolver resolver =
                    new IdConflictResolver(steps, table, insert, routing.ids().values());
            Set<Long> duplicateIds = skipsRows
                    ? ExplicitIdCheck.lockDuplicates(
                            executor, topology, routing.ids().explicit())
                    : Set.of();
            if (!duplicateIds.isEmpty()) {
                resolver.skipRows(duplicateIds);
            } else if (insert.rows().size() > 1) {
                resolver.writeHalves();
            } else if (skipsRows) {
                throw duplicate;
            } else if (insert.onDuplicate().isEmpty()) {
                RowMover.requireNoCopies(steps, Objects.requireNonNull(table.rule()));
                steps.write(ShardStatement.of(
                        "DELETE FROM " + table.getReferenceSql() + " WHERE " + resolver.getIdCondition()));
                steps.write(statement.toUnmodifiedStatement());
            } else {
                resolver.updateExistingRow(target.keyPosition());
            }
        });
    }

    private void skipRows(Set<Long> duplicateIds) throws QueryException {
        ids.stream()
                .filter(duplicateIds::contains)
                .forEach(id -> steps.addWarning(new Warning(
                        ExplicitIdCheck.formatDuplicate(Objects.requireNonNull(table.rule()), id),
                        "23000",
                        ExplicitIdCheck.DUPLICATE_ENTRY)));
        writeRows(IntStream.range(0, ids.size())
                .filter(i -> !duplicateIds.contains(ids.get(i)))
                .mapToObj(insert.rows()::get)
                .toList());
    }

    /** Repeated on each half that still has a conflict, this isolates the conflicting rows and keeps their order. */
    private void writeHalves() throws QueryException {
        int middle = insert.rows().size() / 2;
        writeRows(insert.rows().subList(0, middle));
        writeRows(insert.rows().subList(middle, insert.rows().size()));
    }

    private void writeRows(List<InsertStatement.Row> rows) throws QueryException {
        if (!rows.isEmpty()) {
            Span allRows = new Span(
                    insert.rows().get(0).span().from(),
                    Iterables.getLast(insert.rows()).span().to());
            steps.write(new SqlRewriter(steps.statement)
                    .replace(
                            allRows,
                            ShardStatement.join(", ", Lists.transform(rows, row -> steps.copySpan(row.span()))))
                    .build());
        }
    }

    private String getIdCondition() {
        return SqlQuoting.quote(Objects.requireNonNull(
                                Objects.requireNonNull(table.rule()).autoId())
                        .column()) + " = " + ids.get(0);
    }

    /** Sends the upsert under the existing row's key, or an UPDATE if it assigns the key and so moves that row. */
    private void updateExistingRow(int keyPosition) throws QueryException, IOException {
        TokenizedStatement text = steps.statement.text();
        SchemaCatalog.Column key = table.getIdentityColumns().get(0);

        List<ShardStatement> existing;
        try (SourceRows rows = steps.read(
                ShardStatement.of("SELECT " + SqlQuoting.quote(key.name()) + " FROM " + table.getReferenceSql()
                        + " WHERE " + getIdCondition() + " FOR UPDATE"),
                List.of(Optional.of(key)),
                RouteStrategy.CHEAPEST)) {
            existing = rows.nextRow();
        }
        boolean movesRow = insert.onDuplicate().stream()
                .anyMatch(update -> update.assignsColumn(key.name()) && !update.isSelfAssignment(text));
        if (existing == null) {
            // Its insert has been rolled back.
            steps.write(steps.statement.toUnmodifiedStatement());
        } else if (movesRow) {
            SqlRewriter rewrite = substituteNewValues(column -> true);
            ShardStatement assignments = ShardStatement.join(
                    ", ",
                    Lists.transform(
                            insert.onDuplicate(),
                            update -> ShardStatement.fillTemplate(
                                    "$0 = $1",
                                    ShardStatement.of(SqlQuoting.quote(update.column())),
                                    rewrite.build(update.value()))));
            // An upsert counts a changed row twice.
            steps.addCount(2
                    * steps.writeUncounted(ShardStatement.fillTemplate(
                            "UPDATE $0 SET $1 WHERE $2",
                            ShardStatement.of((steps.ignoresErrors() ? "IGNORE " : "") + table.getReferenceSql()),
                            assignments,
                            ShardStatement.of(getIdCondition()))));
        } else {
            steps.write(substituteNewValues(table::isShardKey)
                    .replace(
                            insert.rows().get(0).values().get(keyPosition),
                            ShardStatement.fillTemplate(" $0 ", existing.get(0)))
                    .build());
        }
    }

    /** Replaces each reference to the new row's value of a column for which {@code isReplaced} holds with that value. */
    private SqlRewriter substituteNewValues(Predicate<String> isReplaced) throws UnsupportedStatementException {
        TokenizedStatement text = steps.statement.text();
        InsertStatement.Row row = insert.rows().get(0);
        if (insert.rowAlias() == null && text.getToken(row.span().to()).is("AS")) {
            throw new UnsupportedStatementException(
                    "An upsert whose ID exists under another shard key cannot rename the new row's columns. Use a row alias without a column list.");
        }
        SqlRewriter rewrite = new SqlRewriter(steps.statement);
        for (int i = insert.onDuplicate().get(0).value().from(); i < text.size(); i++) {
            int length = text.isCallAt(i, "VALUES")
                    ? text.findClosingParenthesis(i + 1) + 1 - i
                    : text.getToken(i).text().equals(insert.rowAlias())
                                    && text.getToken(i + 1).is(".")
                            ? 3
                            : 0;
            String column = text.getToken(length == 3 ? i + 2 : i + length - 2).text();
            if (length > 0 && isReplaced.test(column)) {
                int position = insert.indexOfColumn(column);
                ShardStatement value = position < 0
                        ? ShardStatement.of("DEFAULT")
                        : steps.copySpan(row.values().get(position));
                requireUnconverted(
                        new Span(i, i + length),
                        column,
                        position < 0 ? null : row.values().get(position));
                rewrite.replace(
                        new Span(i, i + length),
                        value.sql().equalsIgnoreCase("DEFAULT")
                                ? ShardStatement.of("DEFAULT(" + SqlQuoting.quote(column) + ")")
                                : ShardStatement.fillTemplate("($0)", value));
            }
        }
        return rewrite;
    }

    /** Rejects a {@code reference} that one server would evaluate only after converting {@code value} to its column's type. */
    private void requireUnconverted(Span reference, String column, @Nullable Span value)
            throws UnsupportedStatementException {
        boolean isPlainCopy = insert.onDuplicate().stream()
                .anyMatch(
                        update -> update.assignsColumn(column) && update.value().equals(reference));
        SchemaCatalog.Column definition = table.findColumn(column);
        Object constant = value == null ? BindValue.Marker.NULL : steps.statement.getValue(value);
        boolean isInteger = definition != null
                && definition.kind().endsWith("int")
                && (constant instanceof Long || (constant instanceof BigDecimal number && number.scale() == 0));
        if (!isPlainCopy && !isInteger && !table.isShardKey(column) && constant != BindValue.Marker.NULL) {
            throw new UnsupportedStatementException(
                    "An upsert that moves an existing row to another shard key cannot compute with the new value of "
                            + column + ". Send an UPDATE for that row.");
        }
    }
}

package io.ringshift.query.execute;

import com.google.common.collect.Lists;
import io.ringshift.query.plan.CoordinatedWrite;
import io.ringshift.query.plan.WriteExpressions;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.List;

/** Updates or deletes rows of one table by their identities. A row has its identity, and then the value of each input. */
final class TargetWriter {
    /** A CASE with a branch for each row takes quadratic time. */
    private static final int MAX_CASE_ROW_COUNT = 200;

    final CoordinatedWrite.Target target;
    private final WriteSteps steps;
    private final List<String> identityColumns;

    TargetWriter(WriteSteps steps, CoordinatedWrite.Target target) {
        this.steps = steps;
        this.target = target;
        this.identityColumns = target.table().getIdentityColumns().stream()
                .map(column -> target.table().getColumnSql(column.name()))
                .toList();
    }

    static List<CoordinatedWrite.Input> listInputs(CoordinatedWrite.Target target) {
        return target.changes().stream()
                .flatMap(change -> change.inputs().stream())
                .toList();
    }

    static ShardStatement copyHints(TokenizedStatement text) {
        String hints = StatementClock.readHints(text);
        return ShardStatement.of(hints.isEmpty() ? "" : " /*+" + hints + "*/");
    }

    List<ShardStatement> getIdentity(List<ShardStatement> row) {
        return row.subList(0, identityColumns.size());
    }

    RowChunk createChunk() {
        int maxRowCount = target.setsForeignKey()
                ? 1
                : listInputs(target).isEmpty() ? RowChunk.MAX_ROW_COUNT : MAX_CASE_ROW_COUNT;
        return new RowChunk(
                maxRowCount, rows -> steps.write(target.changes().isEmpty() ? buildDelete(rows) : buildUpdate(rows)));
    }

    ShardStatement buildDelete(List<List<ShardStatement>> rows) {
        return ShardStatement.fillTemplate(
                "DELETE$0 FROM $1 WHERE $2 $3",
                getModifiers(),
                ShardStatement.of(target.table().getReferenceSql()),
                buildCondition(rows),
                copyOrder());
    }

    private ShardStatement buildUpdate(List<List<ShardStatement>> rows) {
        List<ShardStatement> assignments = new ArrayList<>();
        int index = identityColumns.size();
        for (CoordinatedWrite.Change change : target.changes()) {
            SqlRewriter value = new SqlRewriter(steps.statement);
            for (CoordinatedWrite.Input input : change.inputs()) {
                value.replace(input.span(), ShardStatement.fillTemplate(" $0 ", selectValue(rows, index++)));
            }
            ShardStatement column = ShardStatement.of(target.table().getColumnSql(change.column()));
            // A row whose routing column changes is moved instead.
            assignments.add(ShardStatement.fillTemplate(
                    "$0 = $1",
                    column,
                    target.table().isRoutingColumn(change.column()) ? column : value.build(change.value())));
        }
        return ShardStatement.fillTemplate(
                "UPDATE$0 $1 SET $2 WHERE $3 $4",
                getModifiers(),
                ShardStatement.of(target.table().getReferenceSql()),
                ShardStatement.join(", ", assignments),
                buildCondition(rows),
                copyOrder());
    }

    private ShardStatement getModifiers() {
        return ShardStatement.of(copyHints(steps.statement.text()).sql() + (steps.ignoresErrors() ? " IGNORE" : ""));
    }

    /** The order of the changes decides whether a unique or foreign key rejects one of them. */
    private ShardStatement copyOrder() {
        TokenizedStatement text = steps.statement.text();
        Span order = ClauseRanges.outermost(text).getBody("ORDER");
        return order.isEmpty() || WriteExpressions.needsOtherShards(text, order)
                ? ShardStatement.of("")
                : ShardStatement.fillTemplate("ORDER BY $0", steps.copySpan(order));
    }

    /** Returns the expression that has each row's value at {@code index}. */
    private ShardStatement selectValue(List<List<ShardStatement>> rows, int index) {
        if (rows.stream().allMatch(row -> row.get(index).equals(rows.get(0).get(index)))) {
            return rows.get(0).get(index);
        }
        return ShardStatement.fillTemplate(
                "CASE $0 END",
                ShardStatement.join(
                        " ",
                        rows.stream()
                                .map(row -> ShardStatement.fillTemplate(
                                        "WHEN $0 THEN $1", matchIdentities(List.of(row)), row.get(index)))
                                .toList()));
    }

    /** Returns the condition that selects {@code rows}, in a form that routes the statement by their shard keys. */
    ShardStatement buildCondition(List<List<ShardStatement>> rows) {
        if (!target.table().isSharded() || identityColumns.size() == 1) {
            return matchIdentities(rows);
        }
        return ShardStatement.fillTemplate(
                "$0 IN ($1) AND $2",
                ShardStatement.of(identityColumns.get(0)),
                ShardStatement.join(
                        ", ", rows.stream().map(row -> row.get(0)).distinct().toList()),
                matchIdentities(rows));
    }

    private ShardStatement matchIdentities(List<List<ShardStatement>> rows) {
        return identityColumns.size() == 1
                ? ShardStatement.fillTemplate(
                        "$0 IN ($1)",
                        ShardStatement.of(identityColumns.get(0)),
                        ShardStatement.join(", ", Lists.transform(rows, row -> row.get(0))))
                : ShardStatement.fillTemplate(
                        "($0) IN ($1)",
                        ShardStatement.of(String.join(", ", identityColumns)),
                        RowChunk.toRowList(Lists.transform(rows, this::getIdentity)));
    }
}

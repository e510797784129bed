package io.ringshift.query.execute;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.CoordinatedWrite;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.WriteTable;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.route.RouteStrategy;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Runs an UPDATE or DELETE as one query, which finds and locks its rows, and then writes them by their identities. */
record RowChangeExecutor(WriteSteps steps, CoordinatedWrite.RowChanges plan) {
    /** An estimate of the heap bytes of a set's entry, without its characters. */
    private static final int HEAP_PER_IDENTITY = 96;

    private static final String SAFE_UPDATES = "sql_safe_updates";

    /**
     * The query of the statement's rows.
     *
     * @param offsets the index of each target's first value, and then the number of values
     */
    record RowQuery(ShardStatement sql, List<Optional<SchemaCatalog.Column>> destinations, List<Integer> offsets) {}

    RowQuery planQuery() {
        List<ShardStatement> items = new ArrayList<>();
        List<Optional<SchemaCatalog.Column>> destinations = new ArrayList<>();
        List<Integer> offsets = new ArrayList<>(List.of(0));
        for (CoordinatedWrite.Target target : plan.targets()) {
            for (SchemaCatalog.Column column : target.table().getIdentityColumns()) {
                items.add(ShardStatement.of(target.table().getColumnSql(column.name())));
                destinations.add(Optional.of(column));
            }
            for (CoordinatedWrite.Input input : TargetWriter.listInputs(target)) {
                items.add(ShardStatement.fillTemplate(
                        ValueLiterals.isBinaryNumber(steps.statement, input.span(), input.destination())
                                ? "$0 + 0"
                                : "$0",
                        steps.copySpan(input.span())));
                destinations.add(Optional.ofNullable(input.destination()));
            }
            for (SchemaCatalog.Column column : RowMover.listCopiedColumns(target)) {
                items.add(ShardStatement.of(target.table().getColumnSql(column.name())));
                destinations.add(Optional.of(column));
            }
            offsets.add(items.size());
        }
        return new RowQuery(buildQuery(items), destinations, offsets);
    }

    void run() throws QueryException, IOException {
        // Whether one server would use an index, and so accept the statement, is unknown.
        if (usesSafeUpdates() && !ClauseRanges.outermost(steps.statement.text()).hasClause("LIMIT")) {
            throw new UnsupportedStatementException(
                    "Under sql_safe_updates, an UPDATE or DELETE that combines shards needs a LIMIT. Add one, or run SET sql_safe_updates = 0 first.");
        }
        RowQuery query = planQuery();
        boolean writesBroadcastTable = plan.targets().stream()
                .anyMatch(target ->
                        target.table().rule() != null && !target.table().isSharded());
        try (SourceRows rows = steps.read(
                query.sql(),
                query.destinations(),
                writesBroadcastTable ? RouteStrategy.GATHER : RouteStrategy.CHEAPEST)) {
            for (int i = 0; i < plan.targets().size(); i++) {
                rows.startPass(
                        i == plan.targets().size() - 1 && !plan.targets().get(i).movesRows());
                writeTarget(
                        plan.targets().get(i),
                        rows,
                        query.offsets().get(i),
                        query.offsets().get(i + 1));
            }
        }
    }

    private boolean usesSafeUpdates() {
        Object value = steps.executor.sessionVariables.get(SAFE_UPDATES);
        return "1"
                .equals(
                        value == null
                                ? steps.executor.router.homeSettings.values().get(SAFE_UPDATES)
                                : value.toString());
    }

    private ShardStatement buildQuery(List<ShardStatement> items) {
        TokenizedStatement text = steps.statement.text();
        String locks = "FOR UPDATE";
        if (plan.isJoin()) {
            locks += " OF "
                    + SqlQuoting.quoteAll(plan.targets().stream()
                            .map(target -> target.table().ref().getLabel())
                            .toList())
                    + (plan.sourceLabels().isEmpty()
                            ? ""
                            : " FOR SHARE OF " + SqlQuoting.quoteAll(plan.sourceLabels()));
        }
        return ShardStatement.fillTemplate(
                "$0 SELECT$1 $2 FROM $3 $4 $5",
                steps.copySpan(new Span(0, text.getVerbIndex())),
                TargetWriter.copyHints(text),
                WriteSteps.toSelectList(items),
                steps.copySpan(plan.from()),
                buildFilter(),
                ShardStatement.of(locks));
    }

    /** Returns the clauses from WHERE on. A LIMIT alone takes rows in the order of the primary key, unless an index may find them. */
    private ShardStatement buildFilter() {
        TokenizedStatement text = steps.statement.text();
        ClauseRanges clauses = ClauseRanges.outermost(text);
        WriteTable table = plan.targets().get(0).table();
        SqlRewriter rewrite = new SqlRewriter(steps.statement);
        boolean mayUseIndex = table.columns().stream()
                .filter(SchemaCatalog.Column::startsSecondaryIndex)
                .anyMatch(column -> text.anyMatch(
                        clauses.getBody("WHERE"), i -> text.getToken(i).matchesName(column.name())));
        List<SchemaCatalog.Column> primaryKey = table.columns().stream()
                .filter(SchemaCatalog.Column::primaryKey)
                .toList();
        // The catalog lacks the order of a composite key's columns, and any other order would need a sort.
        if (clauses.hasClause("LIMIT") && !clauses.hasClause("ORDER") && !mayUseIndex && primaryKey.size() == 1) {
            rewrite.replace(
                    clauses.findKeywordIndex("LIMIT"),
                    " ORDER BY " + table.getColumnSql(primaryKey.get(0).name()) + " LIMIT");
        }
        return rewrite.build(new Span(clauses.findKeywordIndex("WHERE"), text.size()));
    }

    /** The values of {@code target} are those from index {@code from} to {@code to} in each row. */
    private void writeTarget(CoordinatedWrite.Target target, SourceRows rows, int from, int to)
            throws QueryException, IOException {
        TargetWriter writer = new TargetWriter(steps, target);
        RowChunk chunk = writer.createChunk();
        RowMover mover = target.movesRows() ? new RowMover(steps, plan, writer) : null;
        forEachDistinctRow(
                writer, rows, from, to, row -> (mover != null && mover.isMoved(row) ? mover.deletes : chunk).add(row));
        chunk.flush();
        if (mover != null) {
            // A new row may take the key of any row that moves, so all deletes come first.
            mover.deletes.flush();
            rows.startPass(true);
            forEachDistinctRow(writer, rows, from, to, row -> {
                if (mover.isMoved(row)) {
                    mover.inserts.add(row);
                }
            });
            mover.inserts.flush();
        }
    }

    @FunctionalInterface
    private interface RowAction {
        void accept(List<ShardStatement> row) throws QueryException, IOException;
    }

    /** Skips the rows in which an outer join has no row of the target, and those that repeat one. */
    private void forEachDistinctRow(TargetWriter writer, SourceRows rows, int from, int to, RowAction action)
            throws QueryException, IOException {
        Set<String> identities = new HashSet<>();
        long remainingBytes = Runtime.getRuntime().maxMemory() / 8;
        for (List<ShardStatement> row = rows.nextRow(); row != null; row = rows.nextRow()) {
            List<ShardStatement> values = row.subList(from, to);
            if (plan.isJoin()) {
                String identity =
                        ShardStatement.join(",", writer.getIdentity(values)).sql();
                if (values.get(0).equals(ValueLiterals.NULL) || !identities.add(identity)) {
                    continue;
                }
                remainingBytes -= HEAP_PER_IDENTITY + identity.length();
                if (remainingBytes < 0) {
                    throw new UnsupportedStatementException(
                            "A join across shards changes more than " + identities.size()
                                    + " rows of one table, whose primary keys must fit in an eighth of the heap. Split the statement by a range of keys, or raise -Xmx.");
                }
            }
            action.accept(values);
        }
    }
}

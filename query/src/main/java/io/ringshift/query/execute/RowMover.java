package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.collect.Lists;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.plan.CoordinatedWrite;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.plan.WriteTable;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Changes the shard key or the ID of rows by deleting them and inserting them again. A row has its identity, the value of each
 * assignment, and then the old value of each stored column.
 */
final class RowMover {
    private static final int ROW_IS_REFERENCED = 1451;
    private static final Pattern TRIGGER_GRANT = Pattern.compile(
            "GRANT (?:ALL PRIVILEGES|[A-Z, ]*\\bTRIGGER\\b[A-Z, ]*) ON (?:\\*|[`\"](.*?)[`\"])\\.\\* TO .*");
    private static final ShardStatement DEFAULT = ShardStatement.of("DEFAULT");

    final RowChunk deletes = new RowChunk(RowChunk.MAX_ROW_COUNT, this::deleteRows);
    final RowChunk inserts = new RowChunk(RowChunk.MAX_ROW_COUNT, this::insertRows);

    private final WriteSteps steps;
    private final CoordinatedWrite.RowChanges plan;
    private final TargetWriter writer;
    private final WriteTable table;
    private final TableRule rule;
    private final List<SchemaCatalog.Column> columns;
    private final int firstOldValueIndex;
    /** The index of each assigned column's last value; -1 for DEFAULT. */
    private final Map<String, Integer> newValueIndexes = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

    private boolean isSchemaChecked;

    RowMover(WriteSteps steps, CoordinatedWrite.RowChanges plan, TargetWriter writer) {
        this.steps = steps;
        this.plan = plan;
        this.writer = writer;
        this.table = writer.target.table();
        this.rule = Objects.requireNonNull(table.rule());
        this.columns = listCopiedColumns(writer.target);
        int index = table.getIdentityColumns().size();
        for (CoordinatedWrite.Change change : writer.target.changes()) {
            newValueIndexes.put(change.column(), change.inputs().isEmpty() ? -1 : index++);
        }
        this.firstOldValueIndex = index;
    }

    static List<SchemaCatalog.Column> listCopiedColumns(CoordinatedWrite.Target target) {
        return target.table().columns().stream()
                .filter(column -> target.movesRows() && !column.generated())
                .toList();
    }

    /** Whether the statement changes a routing column of {@code row}. */
    boolean isMoved(List<ShardStatement> row) {
        return IntStream.range(0, columns.size())
                .anyMatch(i -> table.isRoutingColumn(columns.get(i).name())
                        && !toComparable(getNewValue(row, i)).equals(toComparable(row.get(firstOldValueIndex + i))));
    }

    /** Returns the same text for the usual spellings of one key, such as {@code 5}, {@code 5.0} and {@code '5'}. */
    private static String toComparable(ShardStatement literal) {
        String sql = literal.sql();
        if (sql.startsWith("_")) {
            return new String(HexFormat.of().parseHex(sql, sql.indexOf('\'') + 1, sql.length() - 1), ISO_8859_1);
        }
        return sql.startsWith("'")
                ? sql.substring(1, sql.length() - 1)
                : sql.replaceFirst("(\\.0*)?(e0)?$", "").replaceFirst("^0+(?=.)", "");
    }

    private ShardStatement getNewValue(List<ShardStatement> row, int columnIndex) {
        SchemaCatalog.Column column = columns.get(columnIndex);
        Integer index = newValueIndexes.get(column.name());
        if (index != null) {
            return index < 0 ? DEFAULT : row.get(index);
        }
        return column.recordsUpdateTime()
                ? ShardStatement.of(column.type().replaceFirst("^\\w+", "CURRENT_TIMESTAMP"))
                : row.get(firstOldValueIndex + columnIndex);
    }

    private void deleteRows(List<List<ShardStatement>> rows) throws QueryException {
        if (!isSchemaChecked) {
            requireKnownSchema();
            isSchemaChecked = true;
        }
        for (CoordinatedWrite.ChildKey key : writer.target.childKeys()) {
            requireNoChildren(key, rows);
        }
        if (steps.writeUncounted(writer.buildDelete(rows)) != rows.size()) {
            throw StatementPlan.createMoveError(rule, "a row cannot be found by the text of its primary key");
        }
    }

    /** A column, trigger or cascade that the catalog lacks would lose data, so the catalog must be current and complete. */
    private void requireKnownSchema() throws QueryException {
        Router router = steps.executor.router;
        Topology topology = router.client.getTopology();
        if (topology.getSchemaChange() != null) {
            throw StatementPlan.createMoveError(rule, "a schema change is in progress");
        }
        requireNoCopies(steps, rule);
        steps.plans.refresh(System.nanoTime(), topology);
        if (!CoordinatedWrite.plan(steps.statement, router.getTableResolver()).equals(plan)) {
            throw new QueryException(
                    QueryException.Kind.TRANSIENT,
                    "The definition of " + rule.name()
                            + " changed during the statement, which changed nothing. Retry it.",
                    null);
        }
        String database = steps.plans.getServerSettings().database();
        boolean seesTriggers =
                BackendConnection.of(steps.executor.acquireHomeConnection()).queryRows("SHOW GRANTS").stream()
                        .map(row -> TRIGGER_GRANT.matcher(row.get(0)))
                        .anyMatch(grant -> grant.matches()
                                && (grant.group(1) == null
                                        || router.getTableResolver()
                                                .compileLikePattern(grant.group(1))
                                                .test(database)));
        if (!seesTriggers) {
            throw StatementPlan.createMoveError(
                    rule,
                    "the account lacks TRIGGER on " + database
                            + ".*, and so cannot see whether the table has triggers");
        }
    }

    /** A rebalance keeps copies of rows on other shards. A row that came to such a shard could collide with its own copy. */
    static void requireNoCopies(WriteSteps steps, TableRule table) throws UnsupportedStatementException {
        Router router = steps.executor.router;
        if (router.client.getTopology().getJob() != null
                && !router.getTableResolver()
                        .isInEveryUniqueKey(table, table.requireShardKey().column())) {
            throw new UnsupportedStatementException(
                    "A row of " + table.name()
                            + " cannot get another shard key or ID during a rebalance, because a unique key of the table lacks the shard key. Retry after the rebalance's clean-up.");
        }
    }

    private void requireNoChildren(CoordinatedWrite.ChildKey key, List<List<ShardStatement>> rows)
            throws QueryException {
        // A child has its parent's shard key.
        String join = key.columns().stream()
                .map(column -> " AND ringshift_child." + SqlQuoting.quote(column.childColumn()) + " = "
                        + table.getColumnSql(column.parentColumn()))
                .collect(Collectors.joining());
        ShardStatement query = ShardStatement.fillTemplate(
                "SELECT 1 FROM $0 JOIN $1 AS ringshift_child ON ringshift_child.$2 = $3$4 WHERE $5 LIMIT 1 FOR SHARE",
                ShardStatement.of(table.getReferenceSql()),
                ShardStatement.of(SqlQuoting.quote(key.child().name())),
                ShardStatement.of(SqlQuoting.quote(key.child().requireShardKey().column())),
                ShardStatement.of(table.getColumnSql(rule.requireShardKey().column())),
                ShardStatement.of(join),
                writer.buildCondition(rows));
        if (steps.executor.createStep(false).run(steps.plans.bind(query)).isEmpty()) {
            return;
        }
        SchemaCatalog.ForeignKeyColumn first = key.columns().get(0);
        boolean isRestricted = Set.of("RESTRICT", "NO ACTION").contains(first.onUpdate())
                && key.columns().stream()
                        .anyMatch(column -> table.isRoutingColumn(column.parentColumn())
                                && newValueIndexes.containsKey(column.parentColumn()));
        throw isRestricted && steps.executor.router.checksForeignKeys(steps.executor.sessionVariables)
                ? new QueryException(
                        QueryException.Kind.CONSTRAINT,
                        "Cannot delete or update a parent row: the foreign key constraint " + first.constraint()
                                + " of " + key.child().name() + " fails.",
                        "23000",
                        ROW_IS_REFERENCED,
                        null)
                : StatementPlan.createMoveError(rule, "rows of " + key.child().name() + " refer to it");
    }

    private void insertRows(List<List<ShardStatement>> rows) throws QueryException {
        List<List<ShardStatement>> newRows = new ArrayList<>();
        for (List<ShardStatement> row : rows) {
            List<ShardStatement> values = IntStream.range(0, columns.size())
                    .mapToObj(i -> getNewValue(row, i))
                    .toList();
            if (IntStream.range(0, columns.size())
                    .anyMatch(i -> columns.get(i).autoIncrement()
                            && Set.of("0", "NULL").contains(toComparable(values.get(i))))) {
                throw StatementPlan.createMoveError(
                        rule, "its ID would be 0 or NULL, for which an insert generates one");
            }
            newRows.add(values);
        }
        int warningCount = steps.getWarningCount();
        steps.write(ShardStatement.fillTemplate(
                "INSERT INTO $0 ($1) VALUES $2",
                ShardStatement.of(SqlQuoting.quote(table.ref().name())),
                ShardStatement.of(SqlQuoting.quoteAll(Lists.transform(columns, SchemaCatalog.Column::name))),
                RowChunk.toRowList(newRows)));
        // Such as an invalid date, which an UPDATE would have left as it is.
        if (!steps.isStrict() && steps.getWarningCount() > warningCount) {
            throw StatementPlan.createMoveError(rule, "the session's sql_mode would adjust one of its values");
        }
    }
}

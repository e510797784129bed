package io.ringshift.query.route;

import com.google.common.collect.Iterables;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.CoordinatedWrite;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.ShardKeyAnalyzer;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.plan.WriteTable;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Routes an {@code INSERT … SELECT} that each shard can run alone, because each new row gets the shard key of its source row. */
record InsertSelectRouter(
        BoundStatement statement, StatementPlan plan, CoordinatedWrite.InsertSelect insert, PlanCache plans) {
    /** Returns null if a row could belong to another shard, or if the driver must generate its ID or check its parent. */
    @Nullable
    RouteResult route(Topology topology) throws QueryException {
        WriteTable table = insert.table();
        TableResolver tables = plans.getTableResolver(topology);
        TableRule rule = table.rule();
        if (rule == null
                || !rule.isSharded()
                || rule.slotId() != null
                || table.columns().stream().anyMatch(SchemaCatalog.Column::autoIncrement)
                || tables.hasForeignKey(rule)
                || !insert.subqueries().isEmpty()) {
            return null;
        }
        BoundStatement query = plans.bind(new SqlRewriter(statement).build(insert.query()));
        StatementPlan queryPlan = plans.getPlan(query.text(), topology);
        if (!(queryPlan.access() instanceof StatementPlan.Query source)
                || !copiesShardKey(query.text(), source, tables)) {
            return null;
        }
        RouteResult read = new QueryRouter(query, queryPlan, source, plans.getServerSettings())
                .route(RouteStrategy.WITHOUT_KEY_LOOKUP);
        if (read == null
                || !(read.postProcessing() instanceof PostProcessing.Merge merge)
                || !merge.order().isEmpty()
                || merge.offset() > 0
                || merge.limit() < Long.MAX_VALUE) {
            return null;
        }
        return new RouteResult(
                plan.effect(),
                read.scope(),
                WrittenKeys.MULTIPLE,
                shardConnection -> TableNameRewriter.rewriteForShard(
                                shardConnection.shard(), statement, plan, List.of(table.ref()))
                        .replace(
                                new Span(
                                        table.ref().aliasIndex(),
                                        insert.onDuplicate().from()),
                                ShardStatement.fillTemplate(
                                        " ($0) $1 ",
                                        ShardStatement.of(SqlQuoting.quoteAll(insert.columns())),
                                        read.text().apply(shardConnection)))
                        .build(),
                PostProcessing.CONCATENATE,
                GeneratedIds.NONE);
    }

    /** Whether the value for the shard key is the anchor's key, in a column of the same type and layout. */
    private boolean copiesShardKey(TokenizedStatement query, StatementPlan.Query source, TableResolver tables) {
        SelectStatement select = SelectStatement.parse(query);
        ShardKeyAnalyzer.Anchor anchor = source.keys().anchor();
        // An aggregate without GROUP BY returns a row even if no row matches.
        if (select == null
                || anchor == null
                || (select.hasAggregation() && select.groupBy().isEmpty())) {
            return false;
        }
        TableRef anchorRef = source.sharded().stream()
                .filter(ref -> ref.outermost() && ref.getLabel().equals(anchor.label()))
                .findFirst()
                .orElseThrow();
        WriteTable sourceTable = WriteTable.of(anchorRef, tables);
        TableRule rule = Objects.requireNonNull(insert.table().rule());
        int position = Iterables.indexOf(insert.columns(), insert.table()::isShardKey);
        String column = findSelectedColumn(query, select, position, sourceTable);
        SchemaCatalog.Column sourceKey =
                column != null && sourceTable.isShardKey(column) ? sourceTable.findColumn(column) : null;
        SchemaCatalog.Column key =
                insert.table().findColumn(rule.requireShardKey().column());
        return sourceKey != null
                && key != null
                && sourceKey.type().equals(key.type())
                && sourceKey.charset().equals(key.charset())
                && Objects.equals(rule.layout(), anchor.table().layout())
                && rule.requireShardKey().hasSameSlots(anchor.table().requireShardKey());
    }

    /** Returns the column of {@code table} at {@code position} of the select list; null if that may be anything else. */
    private static @Nullable String findSelectedColumn(
            TokenizedStatement query, SelectStatement select, int position, WriteTable table) {
        // The catalog may predate a change to the order of a star's columns.
        if (position < 0 || select.hasStar() || position >= select.items().size()) {
            return null;
        }
        boolean isOnlyTable = select.clauses()
                .getBody("FROM")
                .equals(new Span(table.ref().getStartIndex(), table.ref().getEndIndex(query)));
        Span item = select.items().get(position).expression();
        boolean isOfTable = item.isSingle()
                ? isOnlyTable
                : item.to() - item.from() == 3
                        && query.getToken(item.from() + 1).is(".")
                        && query.getToken(item.from()).text().equals(table.ref().getLabel());
        SqlToken name = query.getToken(item.to() - 1);
        return isOfTable && name.isName() ? name.text() : null;
    }
}

package io.ringshift.query.route;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.scatter.ViewPredicatePushdown;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.BuiltInFunctions;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.ring.Shard;
import java.util.List;

/**
 * Rewrites a statement's table names for one shard: removes the home database qualifier, and uses the stored name with
 * the shard's suffix.
 */
final class TableNameRewriter {
    private TableNameRewriter() {}

    static SqlRewriter rewriteForShard(Shard shard, BoundStatement statement, StatementPlan plan) {
        return rewriteForShard(shard, statement, plan, plan.registeredTables());
    }

    /** Rewrites only the references in {@code tables}. */
    static SqlRewriter rewriteForShard(
            Shard shard, BoundStatement statement, StatementPlan plan, List<TableRef> tables) {
        SqlRewriter rewrite = new SqlRewriter(statement);
        for (int database : plan.databaseNameIndexes()) {
            rewrite.replace(new Span(database, database + 2), "");
        }
        if (!shard.suffix().isEmpty() || !plan.storedNames().isEmpty()) {
            for (TableRef table : tables) {
                String storedName = plan.storedNames().get(table);
                // Not Shard.physical: the statement may spell the name in another case than the topology.
                String physical = (storedName != null && shard.usesStoredName(storedName) ? storedName : table.name())
                        + shard.suffix();
                if (!physical.equals(table.name())) {
                    renameTable(rewrite, statement.text(), table, SqlQuoting.quote(physical));
                }
            }
        }
        return rewrite;
    }

    /** Replaces each view reference with the view's definition. */
    static ShardStatement inlineViews(BoundStatement statement, StatementPlan.Views views, PlanCache plans)
            throws QueryException {
        TokenizedStatement text = statement.text();
        SqlRewriter rewrite = new SqlRewriter(statement);
        List<TableRef> references =
                views.views().stream().map(StatementPlan.View::reference).toList();
        for (StatementPlan.View inlinedView : views.views()) {
            TableRef view = inlinedView.reference();
            BoundStatement definition = plans.bind(ShardStatement.of(inlinedView.definition()));
            rewrite.replace(
                    new Span(view.index() - (view.database() == null ? 0 : 2), view.getEndIndex(text)),
                    ShardStatement.fillTemplate(
                            " ($0 $3) AS $1 ($2) ",
                            ViewPredicatePushdown.pushInto(definition, statement, inlinedView),
                            ShardStatement.of(SqlQuoting.quote(view.getLabel())),
                            ShardStatement.of(SqlQuoting.quoteAll(inlinedView.columns().stream()
                                    .map(SchemaCatalog.Column::name)
                                    .toList())),
                            ShardStatement.of(
                                    ViewLocks.moveLockingClause(text, view, definition.text(), references, rewrite))));
            for (int i = 0; i < text.size(); i++) {
                if (text.getToken(i + 1).is(".")
                        && text.getToken(i + 2).text().equals(view.getLabel())
                        && text.getToken(i + 3).is(".")) {
                    rewrite.replace(new Span(i, i + 2), "");
                }
            }
        }
        SelectStatement.preserveLabels(text, rewrite, i -> references.stream().anyMatch(view -> view.index() == i));
        return rewrite.build();
    }

    /** Replaces each call of {@code DATABASE()} or {@code SCHEMA()} with the name of the home database. */
    static ShardStatement inlineDatabaseName(BoundStatement statement, String database) {
        TokenizedStatement text = statement.text();
        SqlRewriter rewrite = new SqlRewriter(statement);
        for (int i = 0; i < text.size(); i++) {
            if (BuiltInFunctions.readsDatabaseName(text, i)) {
                rewrite.replace(new Span(i, i + 3), " " + SqlQuoting.toStringLiteral(database) + " ");
            }
        }
        SelectStatement.preserveLabels(text, rewrite, i -> BuiltInFunctions.readsDatabaseName(text, i));
        return rewrite.build();
    }

    private static void renameTable(SqlRewriter rewrite, TokenizedStatement text, TableRef table, String physical) {
        rewrite.replace(table.index(), physical);
        if (table.alias() != null) {
            return;
        }
        boolean isInsertTarget =
                text.isInsert() && table.equals(TableRef.findAll(text).get(0));
        if (isInsertTarget) {
            // The target of an insert takes no alias.
            for (int i = table.index() + 1; i < text.size(); i++) {
                if (text.getToken(i).isName()
                        && text.getToken(i).text().equals(table.name())
                        && text.getToken(i + 1).is(".")) {
                    rewrite.replace(i, physical);
                }
            }
        } else if (!text.getToken(table.index() - 1).is("TABLE")) {
            // Only in a single-table DELETE do the partitions follow the alias.
            boolean isDeleteTarget = text.getVerb().equals("DELETE")
                    && table.outermost()
                    && text.getToken(table.getStartIndex() - 2).word().matches("DELETE|LOW_PRIORITY|QUICK|IGNORE");
            rewrite.insertAfter(
                    isDeleteTarget ? table.index() : table.aliasIndex() - 1,
                    " AS " + SqlQuoting.quote(table.name()) + " ");
        }
    }
}

package io.ringshift.query.route;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.PlanCache;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.List;

/** Renames the common table expressions of a query that hide registered tables, so that each name has one meaning. */
final class CommonTableRenamer {
    private CommonTableRenamer() {}

    /** Returns {@code query}, which starts with {@code WITH}, with new names for those of its own definitions that need one. */
    static BoundStatement renameHidingTables(BoundStatement query, TableResolver tables, PlanCache plans)
            throws QueryException {
        TokenizedStatement text = query.text();
        boolean isRecursive = text.getToken(1).is("RECURSIVE");
        SqlRewriter rewrite = null;
        for (Span definition : text.splitItems(isRecursive ? 2 : 1, text.getVerbIndex())) {
            String name = text.getToken(definition.from()).text();
            if (!tables.isRegistered(name)) {
                continue;
            }
            String newName = SqlQuoting.quote("ringshift_with_" + definition.from());
            rewrite = rewrite == null ? new SqlRewriter(query) : rewrite;
            rewrite.replace(definition.from(), newName);
            int scopeStart = isRecursive ? definition.from() : definition.to();
            for (TableRef ref : TableRef.findAll(text)) {
                if (ref.index() > scopeStart && ref.database() == null && tables.isSameName(ref.name(), name)) {
                    boolean needsAlias = ref.alias() == null
                            && !text.getToken(ref.index() - 1).is("TABLE");
                    rewrite.replace(ref.index(), newName + (needsAlias ? " AS " + SqlQuoting.quote(ref.name()) : ""));
                }
            }
        }
        if (rewrite == null) {
            return query;
        }
        List<TableRef> refs = TableRef.findAll(text);
        SelectStatement.preserveLabels(text, rewrite, i -> refs.stream().anyMatch(ref -> ref.index() == i));
        return plans.bind(rewrite.build());
    }
}

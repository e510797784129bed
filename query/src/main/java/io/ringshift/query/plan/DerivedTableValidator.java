package io.ringshift.query.plan;

import io.ringshift.mysql.SqlToken;
import io.ringshift.query.ddl.DdlStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.TableRule;
import java.util.List;
import java.util.Objects;
import java.util.Set;

/** Rejects statements that would desynchronize a derived table from its source, also before the first cutover. */
final class DerivedTableValidator {
    private static final Set<String> NAME_CHANGES = Set.of("DROP", "CHANGE", "RENAME");
    /** Each changes or removes rows with no trigger firing. */
    private static final Set<String> TRIGGERLESS_KEYWORDS =
            Set.of("TRUNCATE", "CONVERT", "EXCHANGE", "DISCARD", "IMPORT", "CASCADE");

    private static final Set<String> REPLACES_ROWS = Set.of("TRUNCATE", "EXCHANGE", "DISCARD", "IMPORT");

    private DerivedTableValidator() {}

    /** {@code written} lists the registered tables that the statement writes. */
    static void validate(TokenizedStatement text, TableResolver tables, StatementPlan plan, List<TableRule> written)
            throws UnsupportedStatementException {
        for (TableRule rule : written) {
            if (rule.isDerived()) {
                throw new UnsupportedStatementException(
                        "The table " + rule.name() + " is a mirror table, which only ringshift writes. Write to "
                                + rule.requireDerivedTableSpec().source() + " instead.");
            }
        }
        for (TableRef ref : plan.registeredTables()) {
            TableRule rule = Objects.requireNonNull(tables.findRule(ref));
            if (rule.isDerived() && !rule.requireDerivedTableSpec().backfilled()) {
                throw new UnsupportedStatementException("The table " + rule.name() + " does not have all rows of "
                        + rule.requireDerivedTableSpec().source()
                        + " yet. Wait for the command that creates it, or rerun that command if it has stopped.");
            }
        }
        if (plan.access() instanceof StatementPlan.RegisteredTableDdl alters) {
            for (TableRule derived : tables.findDerivedTables(alters.table())) {
                if (!derived.isDerived() && removesRows(text, alters)) {
                    throw new UnsupportedStatementException("The statement would be applied to the copies of "
                            + derived.name() + " out of order with its other writes. Use DELETE or INSERT.");
                }
                if (breaksDerivedTable(text, alters, derived)) {
                    throw createUnsupportedError(derived);
                }
            }
        } else if (plan.effect() == StatementPlan.Effect.DEFINE && plan.access() instanceof StatementPlan.Unsupported) {
            for (int i = 0; i < text.size(); i++) {
                TableRule rule = text.getToken(i).isName()
                        ? tables.findRule(null, text.getToken(i).text())
                        : null;
                for (TableRule derived : rule == null || !text.getToken(0).isAnyOf(NAME_CHANGES)
                        ? List.<TableRule>of()
                        : tables.findDerivedTables(rule)) {
                    if (derived.isDerived()) {
                        throw createUnsupportedError(derived);
                    }
                }
            }
        }
    }

    private static boolean removesRows(TokenizedStatement text, StatementPlan.RegisteredTableDdl alters)
            throws UnsupportedStatementException {
        return text.getToken(0).is("TRUNCATE")
                || (text.getToken(0).is("ALTER")
                        && text.splitItems(alters.name().to(), text.size()).stream()
                                .anyMatch(item -> text.getToken(item.from()).isAnyOf(REPLACES_ROWS)
                                        || text.matchesKeywords(item.from(), "DROP", "PARTITION")));
    }

    private static boolean breaksDerivedTable(
            TokenizedStatement text, StatementPlan.RegisteredTableDdl alters, TableRule derived)
            throws UnsupportedStatementException {
        SqlToken first = text.getToken(0);
        if (!first.is("ALTER")) {
            DdlStatement.Kind kind = DdlStatement.Kind.of(text);
            return (derived.isDerived() && (first.is("TRUNCATE") || kind == DdlStatement.Kind.DROP_TABLE))
                    || (kind == DdlStatement.Kind.CREATE_TRIGGER
                            && derived.isDerived()
                            && derived.equals(alters.table()))
                    || (text.matchesKeywords(0, "DROP", "INDEX")
                            && text.getToken(2).matchesName("PRIMARY"));
        }
        for (Span item : text.splitItems(alters.name().to(), text.size())) {
            SqlToken verb = text.getToken(item.from());
            SqlToken column = DdlStatement.getColumnToken(text, item);
            boolean changesColumn = (verb.isAnyOf(NAME_CHANGES) || (verb.is("MODIFY") && derived.isDerived()))
                    && derived.requireDerivedTableSpec().columns().stream().anyMatch(column::matchesName);
            boolean renamesTable = DdlStatement.renamesTable(text, item);
            boolean changesRows = derived.isDerived()
                    && (text.matchesKeywords(item.from(), "DROP", "PARTITION")
                            || text.anyMatch(
                                    item,
                                    i -> text.getToken(i).isAnyOf(TRIGGERLESS_KEYWORDS)
                                            || text.matchesKeywords(i, "SET", "NULL")));
            if (changesColumn
                    || renamesTable
                    || changesRows
                    || text.anyMatch(item, i -> text.getToken(i).is("PRIMARY"))) {
                return true;
            }
        }
        return false;
    }

    private static UnsupportedStatementException createUnsupportedError(TableRule derived) {
        String source = derived.requireDerivedTableSpec().source();
        return new UnsupportedStatementException(
                derived.isDerived()
                        ? "The statement would desynchronize " + source + " from its "
                                + (derived.isIndex() ? "lookup index" : "mirror table") + ". Run 'table remove "
                                + derived.name() + "', make the change, and create it again."
                        : "The statement would change the key by which writes to " + source
                                + " are propagated to its copies. Make the change on each shard's"
                                + " server, drop the table's triggers on the home shard, and run 'outbox init'.");
    }
}

package io.ringshift.query.plan;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.SqlLexer;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One table of a {@code LOCK TABLES}.
 *
 * @param rule null for a table that is only on the home shard
 * @param label the name under which statements use the table
 * @param isExplicit false for a lock that the statement implies, through a view
 */
public record TableLock(
        @Nullable TableRule rule,
        @Nullable String database,
        String name,
        String label,
        boolean writes,
        boolean isExplicit) {

    /** Returns the tables of {@code text}, and after them the tables of its views over registered tables. */
    public static List<TableLock> parseAll(TokenizedStatement text, TableResolver tables) throws QueryException {
        List<TableLock> locks = new ArrayList<>();
        for (Span item : text.splitItems(2, text.size())) {
            locks.add(parse(text, item, tables));
        }
        if (locks.isEmpty()) {
            throw createSyntaxError();
        }
        Set<TableLock> implied = new HashSet<>();
        for (int i = 0; i < locks.size(); i++) {
            locks.get(i).listViewTables(tables).stream().filter(implied::add).forEach(locks::add);
        }
        return locks.stream().anyMatch(lock -> !lock.isExplicit && lock.rule != null)
                ? locks
                : locks.stream().filter(TableLock::isExplicit).toList();
    }

    private static TableLock parse(TokenizedStatement text, Span item, TableResolver tables) throws QueryException {
        int nameIndex = text.getToken(item.from() + 1).is(".") ? item.from() + 2 : item.from();
        boolean hasModifier = text.matchesKeywords(item.to() - 2, "READ", "LOCAL")
                || text.matchesKeywords(item.to() - 2, "LOW_PRIORITY", "WRITE");
        int typeIndex = item.to() - (hasModifier ? 2 : 1);
        int aliasLength = typeIndex - nameIndex - 1;
        if (!(hasModifier || text.getToken(typeIndex).is("READ", "WRITE"))
                || !(aliasLength == 0
                        || aliasLength == (text.getToken(nameIndex + 1).is("AS") ? 2 : 1))
                || !text.getToken(nameIndex).isName()
                || !text.getToken(typeIndex - 1).isName()) {
            throw createSyntaxError();
        }
        String database = IndirectAccessAnalyzer.getQualifier(text, nameIndex);
        String name = text.getToken(nameIndex).text();
        TableRule rule = tables.findRule(database, name);
        TableRule physicalOwner = rule == null ? tables.findRuleByPhysicalName(database, name) : null;
        if (physicalOwner != null) {
            throw new UnsupportedStatementException("LOCK TABLES names " + name + ", which is one shard's part of "
                    + physicalOwner.name() + ". Lock that table.");
        }
        return new TableLock(
                rule,
                database,
                name,
                text.getToken(typeIndex - 1).text(),
                text.getToken(item.to() - 1).is("WRITE"),
                true);
    }

    private static QueryException createSyntaxError() {
        return new QueryException(
                QueryException.Kind.SYNTAX,
                "Cannot parse the statement: LOCK TABLES takes a list of tables, each with an optional alias and with READ [LOCAL] or WRITE.",
                "42000",
                1064,
                null);
    }

    /** A query has the definition of a view over sharded tables inlined, and so uses those tables under their own labels. */
    private List<TableLock> listViewTables(TableResolver tables) throws QueryException {
        String definition = rule == null && tables.isHomeDatabase(database) ? tables.catalog.getViewQuery(name) : "";
        if (definition.isEmpty()) {
            // Rejects a view that may hide a sharded table.
            new IndirectAccessAnalyzer(tables).checkView(database, name, null);
            return List.of();
        }
        return TableRef.findAll(SqlLexer.tokenize(definition, tables.catalog.getDialect())).stream()
                .filter(ref -> !tables.getColumns(ref.database(), ref.name()).isEmpty())
                .map(ref -> new TableLock(tables.findRule(ref), null, ref.name(), ref.getLabel(), writes, false))
                .toList();
    }

    public List<Shard> listShards(Topology topology) {
        return rule == null ? List.of(topology.getHomeShard()) : topology.getShardsForTable(rule);
    }

    /** Returns the {@code LOCK TABLES} that takes the part of {@code locks} that is on {@code shard}. */
    public static String toStatement(List<TableLock> locks, Shard shard, Topology topology) {
        List<TableLock> local = locks.stream()
                .filter(lock -> lock.listShards(topology).stream()
                        .anyMatch(each -> each.name().equals(shard.name())))
                .toList();
        List<String> items = new ArrayList<>();
        Set<String> labels = new HashSet<>();
        for (TableLock lock : local) {
            boolean isFree = labels.add(lock.label);
            items.add(lock.toItem(shard, isFree || lock.isExplicit ? lock.label : "ringshift_lock_" + items.size()));
        }
        for (TableLock lock : local) {
            // The target of an insert has no alias.
            if (lock.writes && labels.add(lock.getPhysicalName(shard))) {
                items.add(lock.toItem(shard, lock.getPhysicalName(shard)));
            }
        }
        return "LOCK TABLES " + String.join(", ", items);
    }

    public String getPhysicalName(Shard shard) {
        return rule == null ? name : shard.getPhysicalName(rule.name());
    }

    private String toItem(Shard shard, String alias) {
        return (rule != null || database == null ? "" : SqlQuoting.quote(database) + ".")
                + SqlQuoting.quote(getPhysicalName(shard)) + " AS " + SqlQuoting.quote(alias)
                + (writes ? " WRITE" : " READ");
    }
}

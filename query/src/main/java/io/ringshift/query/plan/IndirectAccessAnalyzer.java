package io.ringshift.query.plan;

import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.SqlLexer;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.TableRule;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Traces a home-shard statement through views, routines, triggers and cascades. Rejects it if it would read a sharded
 * table or write a registered one, because it would access only the home shard's rows.
 */
final class IndirectAccessAnalyzer {
    /** These are also the names of functions. */
    private static final Set<String> AMBIGUOUS_WRITE_VERBS = Set.of("INSERT", "REPLACE", "TRUNCATE");

    private static final Set<String> WRITE_VERBS = Set.of("UPDATE", "DELETE", "ALTER", "CREATE", "DROP", "RENAME");
    private static final Set<String> NON_CASCADING_RULES = Set.of("RESTRICT", "NO ACTION");

    private final TableResolver tables;
    private final SchemaCatalog catalog;
    private final Set<List<Object>> visited = new HashSet<>();
    private boolean writes;

    /** How a table is written. {@code columns} are the updated columns in lower case; null means any column. */
    record WriteEffect(
            boolean inserts, boolean deletes, @Nullable Set<String> columns) {
        static final WriteEffect ANY = new WriteEffect(true, true, null);
        static final WriteEffect DELETE = new WriteEffect(false, true, Set.of());

        boolean updatesColumn(String column) {
            return columns == null || columns.contains(column.toLowerCase(Locale.ROOT));
        }

        boolean firesTrigger(String event) {
            return switch (event) {
                case "INSERT" -> inserts;
                case "DELETE" -> deletes;
                default -> columns == null || !columns.isEmpty();
            };
        }
    }

    IndirectAccessAnalyzer(TableResolver tables) {
        this.tables = tables;
        this.catalog = tables.catalog;
    }

    /** Whether any analyzed routine may write. */
    boolean mayWrite() {
        return writes;
    }

    void checkView(@Nullable String database, String name, @Nullable WriteEffect change)
            throws UnsupportedStatementException {
        for (String definition : catalog.getViewDefinitions(database, name)) {
            if (visited.add(List.of("view", definition, change != null))) {
                String subject = "The view " + name;
                TokenizedStatement text = tokenizeDefinition(subject, definition, "SHOW VIEW");
                for (TableRef ref : TableRef.findAll(text)) {
                    if (tables.isSwapped(ref.database(), ref.name())) {
                        throw new UnsupportedStatementException(subject + " uses " + ref.name()
                                + ", whose name is swapped with another table's in the driver but not on the"
                                + " server. Use the tables directly.");
                    }
                    checkTableAccess(subject, ref.database(), ref.name(), change == null ? null : WriteEffect.ANY);
                }
                checkCalledRoutines(text);
            }
        }
    }

    /** Checks the routines that {@code text} calls, and returns the name of one of them, or null. */
    @Nullable
    String checkCalledRoutines(TokenizedStatement text) throws UnsupportedStatementException {
        String called = null;
        for (int i = 0; i < text.size() && !catalog.routines().isEmpty(); i++) {
            if (mayCallRoutine(text, i)) {
                for (String body : catalog.getRoutineBodies(
                        getQualifier(text, i), text.getToken(i).text())) {
                    called = text.getToken(i).text();
                    writes |= checkStoredProgram("The routine " + called, body);
                }
            }
        }
        return called;
    }

    static boolean mayCallRoutine(TokenizedStatement text, int index) {
        boolean isCall = text.getToken(index + 1).is("(")
                || text.getToken(getQualifier(text, index) == null ? index - 1 : index - 3)
                        .is("CALL");
        return isCall
                && text.getToken(index).isName()
                && !text.getToken(index - 1).is("INTO");
    }

    /** A body is not parsed: every name in it counts as a table, and as written if the body writes at all. */
    private boolean checkStoredProgram(String subject, String body) throws UnsupportedStatementException {
        TokenizedStatement text = tokenizeDefinition(subject, body, "SHOW_ROUTINE");
        boolean hasWrite = text.anyMatch(i -> startsWrite(text, i));
        if (visited.add(List.of("program", body))) {
            if (text.anyMatch(i -> text.isCallAt(i, "RELEASE_ALL_LOCKS"))) {
                throw new UnsupportedStatementException(
                        subject + " calls RELEASE_ALL_LOCKS(), which would hide its connection from a rebalance."
                                + " Release each lock by its name.");
            }
            if (text.hasKeyword("PREPARE")) {
                throw new UnsupportedStatementException(
                        subject + " uses dynamic SQL (PREPARE), so it may use a sharded table."
                                + " Send its statements from the application.");
            }
            for (int i = 0; i < text.size(); i++) {
                if (text.getToken(i).isName() && !text.getToken(i + 1).is(".")) {
                    checkTableAccess(
                            subject, getQualifier(text, i), text.getToken(i).text(), hasWrite ? WriteEffect.ANY : null);
                }
            }
            checkCalledRoutines(text);
        }
        return hasWrite;
    }

    static boolean startsWrite(TokenizedStatement text, int index) {
        return text.getToken(index).isAnyOf(AMBIGUOUS_WRITE_VERBS)
                ? !text.getToken(index + 1).is("(")
                : text.getToken(index).isAnyOf(WRITE_VERBS)
                        && !text.getToken(index + 1).is("TEMPORARY")
                        && !text.getToken(index - 1).is("FOR")
                        && !text.getToken(index - 1).is("SHOW");
    }

    private void checkTableAccess(String subject, @Nullable String database, String name, @Nullable WriteEffect change)
            throws UnsupportedStatementException {
        if (tables.isShardDatabase(database) && tables.findRuleByPhysicalName(null, name) != null) {
            throw new UnsupportedStatementException(subject + " uses " + database + "." + name
                    + ", which is the physical table of one shard. Use the logical table directly.");
        }
        TableRule rule = catalog.isHomeDatabase(database) ? tables.findRuleByPhysicalName(database, name) : null;
        if (rule != null && (rule.isSharded() || change != null)) {
            throw new UnsupportedStatementException(subject
                    + (rule.isSharded() ? " uses the sharded table " : " may change the broadcast table ")
                    + rule.name() + ", and would access only the rows on the home shard. Send its statements from"
                    + " the application, directly on the tables.");
        }
        if (change == null) {
            checkView(database, name, null);
        } else {
            checkWrite(database, name, change);
        }
    }

    /** Checks a write to a broadcast table. The home shard cannot enforce foreign keys from rows on other shards. */
    void checkBroadcastWrite(TableRule table, WriteEffect change) throws UnsupportedStatementException {
        String physical = tables.toPhysicalName(table.name());
        for (SchemaCatalog.ForeignKeyColumn key : catalog.foreignKeysByParent().getOrDefault(physical, List.of())) {
            TableRule child = tables.findRuleByPhysicalName(null, key.child());
            if (child != null && child.isSharded() && (change.deletes() || change.updatesColumn(key.parentColumn()))) {
                throw new UnsupportedStatementException(
                        "Rows of " + child.name() + " on other shards may refer to the rows of " + table.name()
                                + " that this statement deletes, or whose " + key.parentColumn()
                                + " it changes. Mark them as unused instead, or drop the foreign key.");
            }
        }
        checkWrite(null, physical, change);
    }

    /** Checks the views, triggers and cascades affected by a write to an unsharded table or view. */
    void checkWrite(@Nullable String database, String table, WriteEffect change) throws UnsupportedStatementException {
        checkView(database, table, change);
        if (!catalog.isHomeDatabase(database) || !visited.add(List.of(table, change))) {
            return;
        }
        for (SchemaCatalog.Trigger trigger : catalog.triggers().getOrDefault(catalog.foldName(table), List.of())) {
            if (change.firesTrigger(trigger.event())) {
                checkStoredProgram("A trigger on " + table, trigger.body());
            }
        }
        for (SchemaCatalog.ForeignKeyColumn key :
                catalog.foreignKeysByParent().getOrDefault(catalog.foldName(table), List.of())) {
            WriteEffect childUpdate =
                    new WriteEffect(false, false, Set.of(key.childColumn().toLowerCase(Locale.ROOT)));
            if (change.deletes() && !NON_CASCADING_RULES.contains(key.onDelete())) {
                checkCascade(table, key.child(), key.onDelete().equals("CASCADE") ? WriteEffect.DELETE : childUpdate);
            }
            if (change.updatesColumn(key.parentColumn()) && !NON_CASCADING_RULES.contains(key.onUpdate())) {
                checkCascade(table, key.child(), childUpdate);
            }
        }
    }

    private void checkCascade(String parent, String child, WriteEffect change) throws UnsupportedStatementException {
        if (tables.findRuleByPhysicalName(null, child) != null) {
            throw new UnsupportedStatementException(
                    "This write to " + parent + " would cascade to the registered table " + child
                            + " only on the home shard. Do not change the referenced rows and columns, or"
                            + " drop the cascade.");
        }
        checkWrite(null, child, change);
    }

    private TokenizedStatement tokenizeDefinition(String subject, String definition, String privilege)
            throws UnsupportedStatementException {
        try {
            return SqlLexer.tokenize(
                    definition, catalog.getDialect(), catalog.server().executableComments());
        } catch (QueryException e) {
            throw new UnsupportedStatementException(
                    subject + " may use a sharded table, and this account cannot read its definition." + " Grant it "
                            + privilege + ", or use the tables directly.");
        }
    }

    static @Nullable String getQualifier(TokenizedStatement text, int index) {
        return text.getToken(index - 1).is(".") ? text.getToken(index - 2).text() : null;
    }
}

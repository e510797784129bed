package io.ringshift.query.ddl;

import com.google.common.collect.Lists;
import io.ringshift.mysql.DdlHeader;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRename;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.math.BigInteger;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A DDL statement on one registered table.
 *
 * @param name the tokens that name the table, or the trigger of a {@code DROP TRIGGER}, including any database qualifier
 */
public record DdlStatement(BoundStatement statement, TableRule table, Span name) {
    private static final Set<String> TABLE_VERBS = Set.of("ALTER", "TRUNCATE", "ANALYZE", "OPTIMIZE");
    private static final Set<String> COLUMN_VERBS = Set.of("DROP", "CHANGE", "MODIFY", "RENAME");
    private static final Set<String> RENAME_OBJECT_KINDS = Set.of("COLUMN", "INDEX", "KEY");
    private static final Set<String> KEYWORDS_BEFORE_NAME =
            Set.of("ADD", "COLUMN", "DROP", "MODIFY", "CHANGE", "ALTER", "AFTER", "INDEX", "KEY", "TO");
    private static final Set<String> UNSUPPORTED_KEYWORDS = Set.of("AUTO_INCREMENT", "EXCHANGE", "DISCARD", "IMPORT");

    public enum Kind {
        CREATE_TABLE,
        DROP_TABLE,
        CREATE_TRIGGER,
        DROP_TRIGGER,
        /** Any other statement, which keeps the table and its triggers. */
        ALTER;

        public static Kind of(TokenizedStatement text) {
            DdlHeader header = DdlHeader.of(text::getToken);
            if (header.is("CREATE", "TABLE", "TRIGGER")) {
                return header.objectKind().equals("TABLE") ? CREATE_TABLE : CREATE_TRIGGER;
            } else if (header.is("DROP", "TABLE", "TRIGGER")) {
                return header.objectKind().equals("TABLE") ? DROP_TABLE : DROP_TRIGGER;
            }
            return ALTER;
        }
    }

    /**
     * Returns the span of the single table name in DDL that can run on every shard, or of the trigger's name in
     * {@code DROP TRIGGER}; null for any other statement.
     */
    public static @Nullable Span findName(TokenizedStatement text) {
        DdlHeader header = DdlHeader.of(text::getToken);
        Kind kind = Kind.of(text);
        if (kind == Kind.DROP_TRIGGER) {
            int start = text.getToken(2).is("IF") ? 4 : 2;
            return text.size() == start + (text.getToken(start + 1).is(".") ? 3 : 1)
                    ? new Span(start, text.size())
                    : null;
        }
        int end = header.tableEnd();
        boolean isSupported = switch (kind) {
            case CREATE_TABLE, DROP_TABLE -> text.getToken(1).is("TABLE");
            case CREATE_TRIGGER -> text.matchesKeywords(end, "FOR", "EACH", "ROW") && text.size() > end + 3;
            default ->
                header.objectKind().equals("TABLE")
                        ? TABLE_VERBS.contains(header.verb())
                        : header.is("CREATE", "INDEX") || header.is("DROP", "INDEX");
        };
        return isSupported && !text.getToken(end).is(",")
                ? new Span(end - (header.database().isEmpty() ? 1 : 3), end)
                : null;
    }

    public Kind getKind() {
        return Kind.of(statement.text());
    }

    /** Only for {@code CREATE TRIGGER}. */
    int getTriggerNameIndex() {
        return name.from() - 4;
    }

    /** Only for {@code CREATE TRIGGER}. */
    public Span getTriggerBody() {
        TokenizedStatement text = statement.text();
        int start = name.to() + 3;
        return new Span(
                text.getToken(start).is("FOLLOWS", "PRECEDES") && start + 2 < text.size() ? start + 2 : start,
                text.size());
    }

    /** Whether {@code text} is {@code DISABLE KEYS} or {@code ENABLE KEYS} for the table {@code name}, which InnoDB ignores. */
    public static boolean togglesKeys(TokenizedStatement text, Span name) {
        return text.getToken(0).is("ALTER")
                && text.size() == name.to() + 2
                && text.getToken(name.to()).is("DISABLE", "ENABLE")
                && text.getToken(name.to() + 1).is("KEYS");
    }

    /** Returns the table option {@code AUTO_INCREMENT} of a {@code CREATE TABLE}, up to the highest long; 0 if there is none. */
    public long findFirstId() {
        TokenizedStatement text = statement.text();
        int option = text.findKeyword(name.to(), Set.of("AUTO_INCREMENT"), 0);
        String value = text.getToken(option + (text.getToken(option + 1).is("=") ? 2 : 1))
                .text();
        return value.matches("\\d{1,20}")
                ? new BigInteger(value).min(BigInteger.valueOf(Long.MAX_VALUE)).longValue()
                : 0;
    }

    /**
     * Returns the shards that run the statement. The home shard is last: ringshift reads the schema there, so it never
     * sees a table or column that another shard lacks. For TRUNCATE and DROP TABLE it is first, because only it has all
     * the foreign keys that can reject the statement. The copies of a broadcast table have no triggers.
     */
    public List<Shard> getShardOrder(Topology topology) {
        List<Shard> homeFirst = topology.getShardsForTable(table);
        if (isAboutTrigger() && !table.isSharded()) {
            return homeFirst.subList(0, 1);
        }
        return getKind() == Kind.DROP_TABLE || statement.text().getToken(0).is("TRUNCATE")
                ? homeFirst
                : Lists.reverse(homeFirst);
    }

    public boolean isAboutTrigger() {
        return getKind() == Kind.CREATE_TRIGGER || getKind() == Kind.DROP_TRIGGER;
    }

    /** The column that an item of ALTER TABLE drops, changes or renames, if it does any of those. */
    public static SqlToken getColumnToken(TokenizedStatement text, Span item) {
        return text.getToken(item.from() + (text.getToken(item.from() + 1).is("COLUMN") ? 2 : 1));
    }

    public static boolean renamesTable(TokenizedStatement text, Span item) {
        return text.getToken(item.from()).is("RENAME")
                && !text.getToken(item.from() + 1).isAnyOf(RENAME_OBJECT_KINDS);
    }

    /** Resolves the table again in {@code topology}, because two tables may have swapped names since planning. */
    public DdlStatement resolveIn(Topology topology) {
        return topology.findTable(table.name())
                .or(() -> topology.findFixedTable(table.name()))
                .map(rule -> new DdlStatement(statement, rule, name))
                .orElse(this);
    }

    /** Rejects a DROP TABLE or CREATE TABLE after which the table could not be as it was registered. */
    public void validateTableReplacement(Topology topology) throws UnsupportedStatementException {
        TokenizedStatement text = statement.text();
        if (table.layout() != null) {
            throw new UnsupportedStatementException(
                    "The table " + table.name() + " has a fixed layout, whose parts have their own"
                            + " counters and triggers, so it cannot be dropped and created again. Use TRUNCATE and ALTER TABLE."
                            + " If a cutover has retired the table, 'table drop " + table.name()
                            + "' drops it on every shard.");
        } else if (getKind() != Kind.CREATE_TABLE) {
            return;
        }
        for (TableRule derived : topology.getDerivedTables()) {
            if (derived.isDerived()
                    && (derived.name().equals(table.name())
                            || derived.requireDerivedTableSpec().source().equals(table.name()))) {
                throw new UnsupportedStatementException(
                        "A new table " + table.name() + " would not match its mirror, index or source."
                                + " Run 'table remove " + derived.name() + "' first.");
            }
        }
        if (!text.getToken(name.to()).is("(")
                || text.getToken(name.to() + 1).is("LIKE")
                || text.anyMatch(
                        new Span(name.to(), text.size()),
                        i -> text.getToken(i).is("SELECT", "TABLE") || text.matchesKeywords(i, "VALUES", "ROW"))) {
            if (topology.isSplit()
                    || table.derivedTableSpec() != null
                    || !topology.getHomeShard().suffix().isEmpty()) {
                throw new UnsupportedStatementException("The registered table " + table.name()
                        + " cannot be created with LIKE or a query. List its columns, and then insert its rows.");
            }
        }
    }

    /** Rejects changes that would invalidate the table's registration once its rows are on several shards. */
    public void validate(Topology topology) throws UnsupportedStatementException {
        if (topology.getPendingRename() != null && table.isRenamed()) {
            throw new UnsupportedStatementException(String.valueOf(
                    TableRename.createIncompleteError(table.name()).getMessage()));
        }
        TokenizedStatement text = statement.text();
        if (text.matchesKeywords(0, "CREATE", "UNIQUE")) {
            checkUnique(name.to());
        }
        if (getKind() == Kind.DROP_TABLE) {
            validateTableReplacement(topology);
        }
        for (Span item : text.getToken(0).is("ALTER") ? text.splitItems(name.to(), text.size()) : List.<Span>of()) {
            checkItem(item, topology);
        }
        if (text.matchesKeywords(0, "DROP", "INDEX") && text.getToken(2).matchesName("PRIMARY")) {
            throw createUnsupportedError("drop the primary key");
        }
    }

    /**
     * Returns the type, such as {@code bigint unsigned}, if {@code item} defines an integer shard key again under its name,
     * as frameworks do for every column. Returns null for any other item.
     */
    public @Nullable String findRestatedKeyType(Span item) {
        TokenizedStatement text = statement.text();
        SqlToken verb = text.getToken(item.from());
        if (!verb.is("CHANGE", "MODIFY")
                || !table.isSharded()
                || table.requireShardKey().type() != KeyType.INTEGER) {
            return null;
        }
        String key = table.requireShardKey().column();
        int nameIndex =
                item.from() + (text.getToken(item.from() + 1).is("COLUMN") ? 2 : 1) + (verb.is("CHANGE") ? 1 : 0);
        boolean isUnsigned = text.getToken(nameIndex + 2).is("UNSIGNED");
        int attributeIndex = nameIndex + (isUnsigned ? 3 : 2);
        boolean isRestated = getColumnToken(text, item).matchesName(key)
                && text.getToken(nameIndex).matchesName(key)
                && (table.autoId() == null || !table.autoId().column().equalsIgnoreCase(key))
                && text.matchesKeywords(attributeIndex, "NOT", "NULL")
                && item.to()
                        == attributeIndex + (text.getToken(attributeIndex + 2).is("COMMENT") ? 4 : 2);
        String type =
                text.getToken(nameIndex + 1).word().toLowerCase(Locale.ROOT).replace("integer", "int");
        return !isRestated ? null : isUnsigned ? type + " unsigned" : type;
    }

    private void checkItem(Span item, Topology topology) throws UnsupportedStatementException {
        TokenizedStatement text = statement.text();
        SqlToken verb = text.getToken(item.from());
        SqlToken column = getColumnToken(text, item);
        AutoIncrementColumn id = table.autoId();
        if (verb.isAnyOf(COLUMN_VERBS)
                && findRestatedKeyType(item) == null
                && ((table.isSharded()
                                && column.matchesName(table.requireShardKey().column()))
                        || (id != null && column.matchesName(id.column())))) {
            throw createKeyChangeError();
        }
        if (renamesTable(text, item)) {
            throw createUnsupportedError("rename the table");
        }
        if (verb.is("CONVERT") && table.isSharded() && table.requireShardKey().type() != KeyType.INTEGER) {
            throw createUnsupportedError("change the collation of the shard key");
        }
        for (int i = item.from(); i < item.to(); i++) {
            SqlToken token = text.getToken(i);
            boolean inlineKey = token.is("KEY")
                    && i > item.from() + 2
                    && text.getToken(i + 1).kind() != SqlToken.Kind.NAME
                    && text.findKeyword(i, Set.of("("), 0) >= item.to()
                    && !verb.is("DROP")
                    && !verb.is("RENAME");
            boolean serial = token.is("SERIAL")
                    && text.getToken(i - 1).isName()
                    && !text.getToken(i - 1).isAnyOf(KEYWORDS_BEFORE_NAME);
            if (token.is("REFERENCES")
                    && !text.anyMatch(item, j -> text.getToken(j).is("FOREIGN"))) {
                throw createUnsupportedError("use REFERENCES without FOREIGN KEY");
            } else if (serial
                    || token.isAnyOf(UNSUPPORTED_KEYWORDS)
                    || (token.is("ENGINE")
                            && !text.anyMatch(item, j -> text.getToken(j).text().equalsIgnoreCase("InnoDB")))) {
                throw createUnsupportedError("use " + token.word());
            } else if (text.matchesKeywords(i, "DROP", "PRIMARY")
                    && !text.anyMatch(j -> text.matchesKeywords(j, "ADD", "PRIMARY"))) {
                throw createUnsupportedError("drop the primary key");
            } else if (!verb.is("DROP") && (token.is("UNIQUE") || token.is("PRIMARY") || inlineKey)) {
                int openParenIndex = text.findKeyword(i, Set.of("("), token.depth());
                checkUnique(
                        openParenIndex < item.to()
                                        && text.getToken(item.from()).is("ADD")
                                        && !text.getToken(item.from() + 1).is("COLUMN")
                                ? openParenIndex
                                : -1);
            } else if (token.is("FOREIGN") && !verb.is("DROP")) {
                checkForeignKey(i, topology);
            }
        }
    }

    List<String> readColumnList(int openParenIndex) {
        TokenizedStatement text = statement.text();
        return !text.getToken(openParenIndex).is("(")
                ? List.of()
                : text.splitItems(openParenIndex + 1, text.findClosingParenthesis(openParenIndex)).stream()
                        .map(column -> text.getToken(column.from() + 1).is("(")
                                ? ""
                                : text.getToken(column.from()).text().toLowerCase(Locale.ROOT))
                        .toList();
    }

    static int indexOfShardKey(List<String> columns, TableRule table) {
        return columns.indexOf(table.requireShardKey().column().toLowerCase(Locale.ROOT));
    }

    private void checkUnique(int openParenIndex) throws UnsupportedStatementException {
        if (table.isSharded() && indexOfShardKey(readColumnList(openParenIndex), table) < 0) {
            throw createUnsupportedError(
                    "add a unique key without " + table.requireShardKey().column() + " (no shard could enforce it)");
        }
    }

    private void checkForeignKey(int tokenIndex, Topology topology) throws UnsupportedStatementException {
        TokenizedStatement text = statement.text();
        int references = text.findKeyword(
                tokenIndex, Set.of("REFERENCES"), text.getToken(tokenIndex).depth());
        if (!table.isSharded()
                && !text.getToken(references + 2).is(".")
                && topology.findRegisteredTable(text.getToken(references + 1).text())
                        .filter(TableRule::isSharded)
                        .isEmpty()) {
            // Only the home shard's table gets the foreign key.
            return;
        }
        AddedForeignKey key = AddedForeignKey.parse(this, tokenIndex, topology);
        if (!table.isSharded() || table.layout() != null || !(key.isAlwaysLocal() || key.isByParentId())) {
            throw createUnsupportedError(
                    "add a foreign key (except to a broadcast table, or to a sharded table by both shard keys or by neither)");
        }
    }

    public UnsupportedStatementException createKeyChangeError() {
        return createUnsupportedError("change the shard key or the AUTO_INCREMENT column");
    }

    public UnsupportedStatementException createUnsupportedError(String operation) {
        return new UnsupportedStatementException("Cannot " + operation + " through ringshift: the registered table "
                + table.name() + " is on several shards."
                + (table.isRenamed()
                        ? " Its name on the shards is " + table.storedName() + ". Run 'table align-names' first."
                        : " If that is safe for your rows, run it on each shard's server while no"
                                + " rebalance is in progress, and then run 'table add' again."));
    }

    public static UnsupportedStatementException createRebalanceInProgressError() {
        return new UnsupportedStatementException(
                "A registered table cannot be altered during a rebalance. Run the statement after"
                        + " 'rebalance cleanup' or 'rebalance abort'.");
    }
}

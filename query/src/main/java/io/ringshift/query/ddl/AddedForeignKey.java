package io.ringshift.query.ddl;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.StringJoiner;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A foreign key that an {@code ALTER TABLE} adds to a registered table. Column names are in lower case.
 *
 * @param parent null unless it is a table of the ring that is named without a database
 */
public record AddedForeignKey(
        DdlStatement ddl, List<String> columns, @Nullable TableRule parent, List<String> parentColumns) {
    /** {@code tokenIndex} is that of the keyword {@code FOREIGN}. */
    static AddedForeignKey parse(DdlStatement ddl, int tokenIndex, Topology topology) {
        TokenizedStatement text = ddl.statement().text();
        int depth = text.getToken(tokenIndex).depth();
        int references = text.findKeyword(tokenIndex, Set.of("REFERENCES"), depth);
        return new AddedForeignKey(
                ddl,
                ddl.readColumnList(text.findKeyword(tokenIndex, Set.of("("), depth)),
                text.getToken(references + 2).is(".")
                        ? null
                        : topology.findTable(text.getToken(references + 1).text())
                                .orElse(null),
                ddl.readColumnList(references + 2));
    }

    /** Returns the foreign keys of the {@code ALTER TABLE} {@code ddl} for which {@link #isByParentId} holds. */
    public static List<AddedForeignKey> findByParentId(DdlStatement ddl, Topology topology) {
        TokenizedStatement text = ddl.statement().text();
        return IntStream.range(ddl.name().to(), text.size())
                .filter(i ->
                        text.getToken(i).is("FOREIGN") && !text.getToken(i - 1).is("DROP"))
                .mapToObj(i -> parse(ddl, i, topology))
                .filter(AddedForeignKey::isByParentId)
                .toList();
    }

    /** Whether a sharded child's shard always has the parent, whatever the rows are. */
    boolean isAlwaysLocal() {
        if (parent == null || !parent.isSharded()) {
            return parent != null;
        }
        int key = DdlStatement.indexOfShardKey(columns, ddl.table());
        return hasSameKeyType(parent) && key >= 0 && key == DdlStatement.indexOfShardKey(parentColumns, parent);
    }

    /** Whether it joins two sharded tables by other columns than their shard keys, which must therefore be compared. */
    boolean isByParentId() {
        return parent != null
                && hasSameKeyType(parent)
                && !parent.isDerived()
                && !ddl.table().isDerived()
                && !columns.isEmpty()
                && columns.size() == parentColumns.size()
                && DdlStatement.indexOfShardKey(columns, ddl.table()) < 0
                && DdlStatement.indexOfShardKey(parentColumns, parent) < 0;
    }

    private boolean hasSameKeyType(TableRule other) {
        return other.isSharded()
                && ddl.table().isSharded()
                && other.requireShardKey().type()
                        == ddl.table().requireShardKey().type();
    }

    /**
     * Returns a query for one child row on {@code shard} that would have no parent under its own shard key; null if the
     * statement adds one of the columns with NULL in every row.
     */
    public @Nullable String buildViolationQuery(Shard shard) {
        TableRule parentTable = Objects.requireNonNull(parent);
        TokenizedStatement text = ddl.statement().text();
        String childRows = "SELECT 1 FROM "
                + SqlQuoting.quote(shard.getPhysicalName(ddl.table().name())) + " c";
        List<Span> newColumns = text.splitItems(ddl.name().to(), text.size()).stream()
                .filter(item -> text.getToken(item.from()).is("ADD")
                        && columns.stream().anyMatch(DdlStatement.getColumnToken(text, item)::matchesName))
                .toList();
        if (!newColumns.isEmpty()) {
            return newColumns.stream().anyMatch(this::isFilledWithNull) ? null : childRows + " LIMIT 1";
        }
        StringJoiner conditions = new StringJoiner(" AND ", " WHERE ", "");
        StringJoiner parentConditions = new StringJoiner(" AND ", " WHERE ", "");
        parentConditions.add(buildKeySql("p", parentTable.requireShardKey()) + " = "
                + buildKeySql("c", ddl.table().requireShardKey()));
        for (int i = 0; i < columns.size(); i++) {
            String column = "c." + SqlQuoting.quote(columns.get(i));
            conditions.add(column + " IS NOT NULL");
            parentConditions.add("p." + SqlQuoting.quote(parentColumns.get(i)) + " = " + column);
        }
        return childRows + conditions + " AND NOT EXISTS (SELECT 1 FROM "
                + SqlQuoting.quote(shard.getPhysicalName(parentTable.name())) + " p" + parentConditions + ") LIMIT 1";
    }

    private boolean isFilledWithNull(Span columnDefinition) {
        TokenizedStatement text = ddl.statement().text();
        return !text.anyMatch(
                columnDefinition,
                i -> text.getToken(i).is("AS")
                        || text.matchesKeywords(i, "NOT", "NULL")
                        || (text.getToken(i).is("DEFAULT")
                                && !text.getToken(i + 1).is("NULL")));
    }

    private static String buildKeySql(String alias, ShardKey key) {
        return key.type().toComparableSql(alias + "." + SqlQuoting.quote(key.column()));
    }

    /** Such as {@code items(order_id) -> orders}. */
    @Override
    public String toString() {
        return ddl.table().name() + "(" + String.join(", ", columns) + ") -> " + (parent == null ? "" : parent.name());
    }
}

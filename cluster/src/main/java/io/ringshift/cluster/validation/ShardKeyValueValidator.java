package io.ringshift.cluster.validation;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.SlotEncodedIdColumn;
import io.ringshift.ring.TableRule;
import java.util.Optional;

/** Validates that every row of a sharded table has a slot. */
public final class ShardKeyValueValidator {
    private ShardKeyValueValidator() {}

    /** Reports a row that matches {@code condition} and whose {@link SlotEncodedIdColumn} encodes the wrong slot. */
    public static Optional<ValidationIssue> checkSlotId(
            AdminConnection session, TableDefinition table, TableRule rule, String condition) {
        SlotEncodedIdColumn id = rule.slotId();
        if (id == null) {
            return Optional.empty();
        }
        ShardKey key = rule.requireShardKey();
        return findFirstRowKey(session, table, condition + " AND " + rule.buildSlotMismatchSql(SqlQuoting::quote))
                .map(row -> ValidationIssue.blocksMove(
                        "The row " + row + " of " + table.name() + " was not written by the driver: its " + id.column()
                                + " does not encode its slot.",
                        "Stop that writer, and with no rebalance in progress run 'table add " + rule.name() + " --key "
                                + key.column() + " --slot-id " + id.column() + "' again."));
    }

    private static Optional<String> findFirstRowKey(AdminConnection session, TableDefinition table, String condition) {
        RowKeySqlBuilder keys = new RowKeySqlBuilder(table);
        return session.queryFirst(
                        "SELECT " + keys.buildSelectSql() + " FROM " + SqlQuoting.quote(table.name()) + " WHERE "
                                + condition + " LIMIT 1",
                        keys::read)
                .map(keys::formatKey);
    }

    /** Reports a row that matches {@code condition} and has no slot. It may scan the whole table. */
    public static Optional<ValidationIssue> check(
            AdminConnection session, TableDefinition table, ShardKey key, String condition) {
        Column column = table.getColumn(key.column());
        boolean folded = key.type() == KeyType.FOLDED_TEXT;
        if (!column.nullable() && !folded) {
            return Optional.empty();
        }
        return findFirstRowKey(
                        session, table, condition + " AND " + key.type().buildSlotlessSql(column.getQuotedName()))
                .map(row -> ValidationIssue.blocksAdd(
                        "The row " + row + " of " + table.name() + " has no slot: its " + column.name() + " is NULL"
                                + (folded ? " or not printable ASCII." : "."),
                        "Give every such row a key"
                                + (folded ? ", or give the column a binary collation such as utf8mb4_bin." : ".")));
    }
}

package io.ringshift.admin.table;

import io.ringshift.cluster.validation.KeyCollationValidator;
import io.ringshift.cluster.validation.ShardKeyValidator;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.KeyCollation;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.ShardKey;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The shard key of a mirror or an index. Only servers compute the slots of its new rows, so it can be any text under
 * any collation.
 */
final class DerivedKey {
    private DerivedKey() {}

    static ShardKey fromColumn(AdminConnection session, Column column) {
        ShardKey key = ShardKeyValidator.toShardKey(column);
        return key.type() != KeyType.FOLDED_TEXT
                ? key
                : new ShardKey(
                        key.column(),
                        KeyType.COLLATED_TEXT,
                        key.min(),
                        key.max(),
                        readCollation(session, column.collation()));
    }

    static KeyCollation readCollation(AdminConnection session, String name) {
        KeyCollation collation = new KeyCollation(name, "");
        if (!KeyCollationValidator.isAsciiSafe(name)) {
            return collation;
        }
        String sql = IntStream.rangeClosed(KeyCollation.FIRST_PRINTABLE, KeyCollation.LAST_PRINTABLE)
                .mapToObj(
                        character -> collation.toCollatedSql(SqlQuoting.toStringLiteral(Character.toString(character))))
                .map(text -> KeyCollation.toPrimarySql("WEIGHT_STRING(" + text + ")"))
                .collect(Collectors.joining(", ", "SELECT HEX(CONCAT(", "))"));
        return new KeyCollation(name, session.queryString(sql).orElseThrow());
    }
}

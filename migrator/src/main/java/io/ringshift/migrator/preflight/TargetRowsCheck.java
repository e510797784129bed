package io.ringshift.migrator.preflight;

import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.SlotSet;
import java.util.Optional;

/** Checks that a target has no row in the incoming slots, and no rows at all if it owns no slots. */
final class TargetRowsCheck {
    private TargetRowsCheck() {}

    static Optional<ValidationIssue> check(
            AdminConnection session, Shard target, SourceTableDefinition sourceTable, SlotSet incomingSlots) {
        ShardKey key = sourceTable.rule().key();
        boolean isNew = target.slots().isEmpty();
        if ((key == null && !isNew) || !sourceTable.ddl().tableExists(session, target)) {
            return Optional.empty();
        }
        String table = target.getPhysicalName(sourceTable.rule().name());
        String condition = key == null || isNew
                ? "TRUE"
                : incomingSlots.buildContainsSql(key.type().buildSlotSql(SqlQuoting.quote(key.column())));
        RowKeySqlBuilder keys = new RowKeySqlBuilder(sourceTable.definition());
        return session.queryFirst(
                        "SELECT " + keys.buildSelectSql() + " FROM " + SqlQuoting.quote(table) + " WHERE " + condition
                                + " LIMIT 1",
                        keys::read)
                .map(row -> ValidationIssue.blocksMove(
                        "The table " + table + " holds the row " + keys.formatKey(row) + ", though the shard "
                                + (isNew ? "owns no slots." : "does not own its slot."),
                        "Determine the origin of such rows. Delete them if they are not needed."));
    }
}

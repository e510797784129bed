package io.ringshift.migrator.preflight;

import io.ringshift.admin.schema.TableSchemaCopier;
import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.Index;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import java.util.List;

/**
 * A registered table as its source shard defines it.
 *
 * @param defaultedColumns the names of the columns whose default is a constant
 */
record SourceTableDefinition(
        TableRule rule,
        DatabaseSchema schema,
        TableDefinition definition,
        TableSchemaCopier ddl,
        List<String> defaultedColumns) {
    static SourceTableDefinition read(
            AdminConnection session, Shard shard, TableRule rule, ShardSchemaSnapshot catalog) {
        TableDefinition table = catalog.getTable(rule.name());
        TableSchemaCopier ddl = TableSchemaCopier.read(session, shard, rule);
        List<String> defaultedColumns = session.queryList(
                "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ?"
                        + " AND column_default IS NOT NULL AND extra NOT LIKE '%DEFAULT_GENERATED%'",
                row -> row.getString(1), table.name());
        return new SourceTableDefinition(rule, catalog.schema(), table, ddl, defaultedColumns);
    }

    boolean hasPrimaryKey() {
        return definition.indexes().stream().anyMatch(Index::isPrimary);
    }
}

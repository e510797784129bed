package io.ringshift.migrator.preflight;

import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.preflight.ServerVariables;
import io.ringshift.mysql.Index;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.ShardKey;
import java.util.Optional;

/**
 * Checks that minimal row images, whose before image has only the primary key, contain enough columns to replicate a
 * table.
 */
final class RowImageCheck {
    private RowImageCheck() {}

    static Optional<ValidationIssue> check(ServerVariables server, SourceTableDefinition sourceTable) {
        if (!server.getVariable("binlog_row_image").equals("MINIMAL")) {
            return Optional.empty();
        }
        return findMissingKeyColumn(sourceTable)
                .or(() -> findOmissibleKeyColumn(server, sourceTable))
                .map(missingColumn -> ValidationIssue.blocksMove(
                        "binlog_row_image is MINIMAL, so a change to "
                                + sourceTable.rule().name() + " may omit " + missingColumn + ".",
                        "Run SET PERSIST binlog_row_image = FULL, and reconnect the applications."));
    }

    /** The minimal image of an insert lacks each column that the statement omits, unless the server computes its value. */
    private static Optional<String> findOmissibleKeyColumn(ServerVariables server, SourceTableDefinition sourceTable) {
        // Without strict mode every column has an implicit default. An ENUM has one in any mode.
        boolean isStrict = server.getVariable("sql_mode").contains("STRICT_");
        return sourceTable.definition().findIdentityIndex().orElseThrow().getColumnNames().stream()
                .map(sourceTable.definition()::getColumn)
                .filter(column -> !column.autoIncrement() && !column.isGenerated())
                .filter(column -> !isStrict
                        || column.dataType().equals("enum")
                        || sourceTable.defaultedColumns().contains(column.name()))
                .findFirst()
                .map(column -> "its key column " + column.name() + ", which an insert can leave to its default");
    }

    private static Optional<String> findMissingKeyColumn(SourceTableDefinition sourceTable) {
        TableDefinition table = sourceTable.definition();
        Index identity = table.findIdentityIndex().orElseThrow();
        // Without a primary key, the server chooses which unique key to log.
        if (!identity.isPrimary()
                && table.indexes().stream().filter(Index::unique).count() > 1) {
            return Optional.of("the key " + identity.name() + " that identifies its row");
        }
        ShardKey key = sourceTable.rule().key();
        boolean cascades = sourceTable.schema().foreignKeys().stream()
                .anyMatch(foreignKey -> foreignKey.parent().equals(table.name()) && foreignKey.cascades());
        return key != null && cascades && !identity.covers(key.column())
                ? Optional.of("the shard key under which it cascades")
                : Optional.empty();
    }
}

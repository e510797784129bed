package io.ringshift.admin.table;

import io.ringshift.cluster.validation.ShardKeyValueValidator;
import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.cluster.validation.TableValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.TableRule;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The rule and column definitions of a mirror table or lookup index, validated against its source table. */
record DerivedTableSchema(TableRule rule, String columnsSql) {
    /** {@code catalog} is that of a shard which has the source. */
    static DerivedTableSchema of(
            AdminConnection session,
            ShardSchemaSnapshot catalog,
            TableRule source,
            String name,
            String column,
            DerivedTableSpec.Kind kind) {
        String headline = "The table " + source.name() + " cannot have "
                + (kind == DerivedTableSpec.Kind.INDEX ? "an index." : "a mirror.");
        ValidationIssue.throwIfAny(
                ErrorCode.UNSUPPORTED_SCHEMA,
                headline,
                new TableValidator(session, catalog).checkDefinition(source.name(), column, true));
        TableDefinition table = catalog.getTable(source.name());
        Column keyColumn = table.getColumn(column);
        ShardKey key = DerivedKey.fromColumn(session, keyColumn);
        Set<Column> primaryKeyColumns = new LinkedHashSet<>(
                List.of(keyColumn, table.getColumn(source.requireShardKey().column())));
        List<ValidationIssue> findings = new ArrayList<>(checkChangeCapture(catalog, source));
        if (primaryKeyColumns.size() == 1) {
            findings.add(ValidationIssue.blocksAdd(keyColumn.name() + " is its shard key.", "Choose another column."));
        }
        if (kind == DerivedTableSpec.Kind.INDEX) {
            catalog.triggers().stream()
                    .filter(trigger -> !trigger.table().equals(table.name())
                            && SqlQuoting.containsIdentifier(trigger.body(), table.name()))
                    .forEach(trigger -> findings.add(ValidationIssue.blocksAdd(
                            "The trigger " + trigger.name() + " may write to it, bypassing the driver.",
                            "Have the application send those statements.")));
        }
        ValidationIssue.throwIfAny(ErrorCode.UNSUPPORTED_SCHEMA, headline, findings);

        primaryKeyColumns.addAll(new RowKeySqlBuilder(table).getColumns());
        List<Column> columns = kind == DerivedTableSpec.Kind.INDEX ? List.copyOf(primaryKeyColumns) : table.columns();
        return new DerivedTableSchema(
                new TableRule(name, key, null, List.of())
                        .withDerivedTableSpec(new DerivedTableSpec(
                                kind,
                                source.name(),
                                columns.stream().map(Column::name).toList(),
                                false)),
                columns.stream()
                                .map(each -> buildColumnSql(each, primaryKeyColumns.contains(each)))
                                .collect(Collectors.joining(", "))
                        + ", PRIMARY KEY ("
                        + SqlQuoting.quoteAll(
                                primaryKeyColumns.stream().map(Column::name).toList()) + ")");
    }

    /** Values that have no slot in a mirror or an index of release 0.1.0. */
    static Optional<ValidationIssue> checkKeyValues(AdminConnection session, TableDefinition table, ShardKey key) {
        return key.type() == KeyType.FOLDED_TEXT
                ? ShardKeyValueValidator.check(session, table, key, SqlQuoting.quote(key.column()) + " IS NOT NULL")
                : Optional.empty();
    }

    /**
     * Returns the issues that would prevent a trigger from capturing the changes of {@code source}, or from identifying
     * their rows.
     */
    static List<ValidationIssue> checkChangeCapture(ShardSchemaSnapshot catalog, TableRule source) {
        TableDefinition table = catalog.getTable(source.name());
        return Stream.concat(
                        new RowKeySqlBuilder(table)
                                .getColumns().stream()
                                        .filter(column -> column.dataType().equals("timestamp"))
                                        .map(column -> ValidationIssue.blocksAdd(
                                                "Its key has the TIMESTAMP column " + column.name()
                                                        + ", whose value depends on the writer's time zone.",
                                                "Make it a DATETIME.")),
                        catalog.schema().foreignKeys().stream()
                                // The driver rejects a write that would cascade to a broadcast table.
                                .filter(key -> source.isSharded() && key.child().equals(table.name()) && key.cascades())
                                .map(key -> ValidationIssue.blocksAdd(
                                        "Its foreign key " + key.name()
                                                + " cascades, and cascades do not fire triggers.",
                                        "Drop the cascade, and have the application change the rows.")))
                .toList();
    }

    private static String buildColumnSql(Column column, boolean inKey) {
        return column.getQuotedName() + " " + column.getTypeSql() + (inKey ? " NOT NULL" : " NULL");
    }
}

package io.ringshift.connectors.mysql.transform;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Lists;
import com.google.common.collect.MultimapBuilder;
import io.ringshift.connectors.mysql.endpoint.LogicalTable;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.row.ValueNormalizer;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.replication.job.SyncState;
import io.ringshift.replication.job.TableSpec;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingshiftException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The inputs and output columns of one target table.
 *
 * @param spec the first job entry that names the table
 * @param outputs the columns that all inputs produce
 */
public record TargetTablePlan(String name, TableSpec spec, List<SourceTableInput> inputs, List<OutputColumn> outputs) {
    private static final int MAX_CONCURRENT_INPUTS = 4;

    private record MatchedTable(TableSpec spec, LogicalTable table) {}

    /** Builds the plans for {@code tables} from the current table definitions in {@code source}. */
    public static List<TargetTablePlan> of(List<TableSpec> tables, MysqlEndpoint source) {
        ListMultimap<String, MatchedTable> byTarget =
                MultimapBuilder.linkedHashKeys().arrayListValues().build();
        MysqlEndpoint.TableCatalog catalog = source.readCatalog();
        for (TableSpec table : tables) {
            List<LogicalTable> found = catalog.find(table.source());
            if (found.isEmpty()) {
                throw RingshiftException.refused(
                        ErrorCode.TABLE_NOT_FOUND,
                        "The source has no table " + table.source()
                                + ". Check the name, its letter case and the account's grants.");
            }
            for (LogicalTable logicalTable : found) {
                byTarget.put(
                        Objects.requireNonNullElse(table.target(), logicalTable.name()),
                        new MatchedTable(table, logicalTable));
            }
        }
        Map<MatchedTable, SourceTableInput> inputs = new ConcurrentHashMap<>();
        ParallelTasks.forEach(
                byTarget.entries(),
                MAX_CONCURRENT_INPUTS,
                entry -> inputs.put(entry.getValue(), compileInput(entry.getKey(), entry.getValue(), source)));
        return byTarget.keySet().stream()
                .map(target -> of(
                        target,
                        Lists.transform(byTarget.get(target), MatchedTable::spec),
                        byTarget.get(target).stream()
                                .map(match -> Objects.requireNonNull(inputs.get(match)))
                                .toList()))
                .toList();
    }

    private static SourceTableInput compileInput(String target, MatchedTable match, MysqlEndpoint source) {
        TableSpec table = match.spec();
        LogicalTable logicalTable = match.table();
        TableDefinition definition = logicalTable.definition();
        if (definition.findIdentityIndex().isEmpty() || !definition.engine().equalsIgnoreCase("InnoDB")) {
            throw RingshiftException.refused(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    "The table " + logicalTable.name()
                            + " needs InnoDB, and a primary key or a unique key on NOT NULL columns. Alter the"
                            + " table accordingly.");
        }
        TransformQuery select = table.select() == null ? TransformQuery.ALL : TransformQuery.parse(table.select());
        Transform transform = source.call(
                logicalTable.referenceTable().server(),
                connection -> Transform.compile(connection, select, definition));
        return new SourceTableInput(SourceTableInput.id(logicalTable, target), logicalTable, transform);
    }

    private static TargetTablePlan of(String name, List<TableSpec> specs, List<SourceTableInput> inputs) {
        if (inputs.stream().map(SourceTableInput::id).distinct().count() < inputs.size()
                || specs.stream()
                        .anyMatch(spec -> spec.archive() != specs.get(0).archive())) {
            throw RingshiftException.refused(
                    ErrorCode.INVALID_ARGUMENT,
                    "The entries for the target " + name
                            + " must name distinct source tables, and have the same 'skip' setting.");
        }
        List<OutputColumn> outputs = inputs.get(0).transform().outputs().stream()
                .filter(output -> inputs.stream()
                        .allMatch(input ->
                                input.transform().findOutput(output.name()).isPresent()))
                .toList();
        for (SourceTableInput input : inputs) {
            for (OutputColumn output : outputs) {
                Column inputType = input.transform().getOutput(output.name()).type();
                if (inputType.getTypeFamily() != output.type().getTypeFamily()
                        && !(ValueNormalizer.isText(inputType) && ValueNormalizer.isText(output.type()))) {
                    throw RingshiftException.refused(
                            ErrorCode.SCHEMA_MISMATCH,
                            "The column " + output.name() + " of " + name + " would be "
                                    + output.type().columnType() + " from "
                                    + inputs.get(0).logicalTable().name() + " and " + inputType.columnType() + " from "
                                    + input.logicalTable().name() + ". CAST it to one type in the select.");
                }
            }
        }
        return new TargetTablePlan(name, specs.get(0), inputs, outputs);
    }

    /** The input whose definition a new target table follows. */
    public SourceTableInput getFirstInput() {
        return inputs.get(0);
    }

    /** The output that has the values of the first input's {@code column}, if one has. */
    public Optional<OutputColumn> findOutputByOrigin(String column) {
        return getFirstInput().transform().findOutputByOrigin(column).filter(outputs::contains);
    }

    /** Whether the job of {@code state} has not yet prepared this table's target. */
    public boolean isNew(SyncState state) {
        return state.getColumns(name).isEmpty();
    }

    public List<String> getColumnNames() {
        return outputs.stream().map(OutputColumn::name).toList();
    }

    public OutputColumn getOutput(String column) {
        return outputs.stream()
                .filter(output -> output.name().equalsIgnoreCase(column))
                .findFirst()
                .orElseThrow(() -> RingshiftException.refused(
                        ErrorCode.INVALID_TRANSFORM,
                        "The job's output for " + name + " has no column " + column
                                + ", which its key requires. Add it to the select."));
    }

    /** Whether all inputs give a column in the same type. */
    public boolean hasUniformType(String column) {
        return inputs.stream()
                        .map(input -> input.transform().getOutput(column).type().getTypeSql())
                        .distinct()
                        .count()
                == 1;
    }

    public long estimateRowCount() {
        return inputs.stream()
                .mapToLong(input -> input.getDefinition().estimatedRows())
                .sum();
    }

    /**
     * Rejects a column that only some inputs produce. At job start that would lose data; later it indicates a schema
     * change in progress.
     */
    public void requireUniformColumns() {
        for (SourceTableInput input : inputs) {
            for (OutputColumn output : input.transform().outputs()) {
                if (getColumnNames().stream().noneMatch(output.name()::equalsIgnoreCase)) {
                    throw RingshiftException.refused(
                            ErrorCode.SCHEMA_MISMATCH,
                            "The table " + input.logicalTable().name() + " has the column " + output.name()
                                    + ", which another source table of " + name
                                    + " lacks. Give them the same columns, or list the columns in a select.");
                }
            }
        }
    }

    /** Returns the key columns for a new target table: the configured primary key, or else the source's. */
    public List<String> getKeyColumns() {
        if (!spec.primaryKey().isEmpty()) {
            return spec.primaryKey().stream()
                    .map(column -> getOutput(column).name())
                    .toList();
        }
        SourceTableInput first = inputs.get(0);
        return first.getDefinition().findIdentityIndex().orElseThrow().getColumnNames().stream()
                .map(column -> first.transform()
                        .findOutputByOriginOrName(column)
                        .map(OutputColumn::name)
                        .orElseThrow(() -> RingshiftException.refused(
                                ErrorCode.INVALID_TRANSFORM,
                                "The select for " + name + " omits " + column
                                        + ", which is part of the key of "
                                        + first.logicalTable().name()
                                        + ". Keep it, or specify a new key with primary-key.")))
                .toList();
    }
}

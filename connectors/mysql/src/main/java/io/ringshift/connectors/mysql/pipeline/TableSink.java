package io.ringshift.connectors.mysql.pipeline;

import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.transform.OutputColumn;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A sink that creates and alters a database's tables to match the job's table plans. A subclass supplies the database's
 * catalog and DDL. Only the mutating methods require this process to own the job.
 */
public abstract class TableSink implements SinkConnector {
    protected final MysqlEndpoint source;
    private final SourceReader sourceReader;
    private final SyncState state;
    private @Nullable TableApplier applier;

    protected TableSink(MysqlEndpoint source, SyncState state) {
        this.source = source;
        this.sourceReader = new SourceReader(source);
        this.state = state;
    }

    /** Returns the column names of the plan's target table; empty if the table does not exist. */
    public abstract List<String> listColumnNames(TargetTablePlan tablePlan);

    /** Opens the target table. Throws if it cannot store the plan's rows unchanged. */
    public abstract SinkTable openTable(TargetTablePlan tablePlan);

    /** Throws if a precondition of {@link #createTable} is not met. */
    public abstract void requireCreatable(TargetTablePlan tablePlan);

    /** Fences the job's previous runners. */
    public abstract void fencePreviousRunners();

    /** Creates the target table if it does not exist. May defer indexes that are faster to build after the snapshot. */
    public abstract void createTable(TargetTablePlan tablePlan);

    /** Builds the indexes that {@link #createTable} left out. */
    public abstract void createDeferredIndexes(TargetTablePlan tablePlan);

    /** Adds a column that allows NULL. */
    public abstract void addColumn(TargetTablePlan tablePlan, OutputColumn column);

    /** Allows inserts that omit {@code column}, which the source has dropped. Existing values are kept. */
    public abstract void makeColumnOptional(TargetTablePlan tablePlan, String column);

    @Override
    public List<TableMapping> validatePlans(List<TargetTablePlan> tablePlans) {
        List<TableMapping> mappings = new ArrayList<>();
        for (TargetTablePlan tablePlan : tablePlans) {
            TableMapping mapping;
            if (listColumnNames(tablePlan).isEmpty()) {
                requireCreatable(tablePlan);
                mapping = TableMapping.asUnicode(tablePlan, tablePlan.getKeyColumns());
            } else {
                mapping = open(tablePlan, tablePlan.isNew(state)).getMapping();
            }
            sourceReader.requireIndexedKey(mapping);
            mappings.add(mapping);
        }
        return mappings;
    }

    /**
     * Opens the target table. Throws if it is missing, cannot store the plan's rows, or has rows despite
     * {@code mustBeEmpty}.
     */
    public SinkTable open(TargetTablePlan tablePlan, boolean mustBeEmpty) {
        List<String> columns = listColumnNames(tablePlan);
        if (columns.isEmpty()) {
            throw RingshiftException.refused(
                    ErrorCode.TABLE_NOT_FOUND,
                    "The target's table " + tablePlan.name()
                            + " no longer exists. Restore it, or remove the job and create it again.");
        }
        for (String column : tablePlan.getColumnNames()) {
            if (!containsName(columns, column)) {
                throw RingshiftException.refused(
                        ErrorCode.SCHEMA_MISMATCH,
                        "The target's table " + tablePlan.name() + " has no column " + column
                                + ". Add it, or omit it with a select.");
            }
        }
        SinkTable table = openTable(tablePlan);
        if (mustBeEmpty && !table.isEmpty()) {
            throw RingshiftException.refused(
                    ErrorCode.TARGET_NOT_EMPTY,
                    "The target's table " + tablePlan.name()
                            + " has rows, which the job could overwrite. Specify another target."
                            + SinkConnector.RECOVERY_HINT);
        }
        return table;
    }

    @Override
    public SinkWriter open(List<TargetTablePlan> tablePlans, SyncOwnership ownership) {
        Optional.ofNullable(applier).ifPresent(TableApplier::stopWrites);
        validatePlans(
                tablePlans.stream().filter(tablePlan -> tablePlan.isNew(state)).toList());
        fencePreviousRunners();
        List<SinkTable> tables = new ArrayList<>();
        for (TargetTablePlan tablePlan : tablePlans) {
            if (tablePlan.isNew(state)) {
                tablePlan.requireUniformColumns();
                if (listColumnNames(tablePlan).isEmpty()) {
                    state.setDeferredIndexes(tablePlan.name(), true);
                    ownership.save();
                }
                createTable(tablePlan);
            } else {
                applyColumnChanges(tablePlan, state.getColumns(tablePlan.name()));
            }
            tables.add(open(tablePlan, false));
            state.setColumns(tablePlan.name(), tablePlan.getColumnNames());
        }
        state.retainTables(tablePlans.stream().map(TargetTablePlan::name).toList());
        applier = new TableApplier(sourceReader, tables);
        return applier;
    }

    /** Applies the columns added to or dropped from the plan since the job last ran. */
    private void applyColumnChanges(TargetTablePlan tablePlan, List<String> previousColumns) {
        for (String column : tablePlan.getColumnNames()) {
            if (!containsName(previousColumns, column)) {
                // The binlog does not contain the new column's values for existing rows.
                state.requestFullRepair();
                List<String> targetColumns = listColumnNames(tablePlan);
                if (!targetColumns.isEmpty() && !containsName(targetColumns, column)) {
                    addColumn(tablePlan, tablePlan.getOutput(column));
                }
            }
        }
        for (String column : previousColumns) {
            if (!containsName(tablePlan.getColumnNames(), column) && containsName(listColumnNames(tablePlan), column)) {
                makeColumnOptional(tablePlan, column);
            }
        }
    }

    private static boolean containsName(List<String> names, String name) {
        return names.stream().anyMatch(name::equalsIgnoreCase);
    }

    @Override
    public void finishSnapshot(List<TargetTablePlan> tablePlans) {
        for (TargetTablePlan tablePlan : tablePlans) {
            if (state.hasDeferredIndexes(tablePlan.name())) {
                createDeferredIndexes(tablePlan);
                state.setDeferredIndexes(tablePlan.name(), false);
            }
        }
    }
}

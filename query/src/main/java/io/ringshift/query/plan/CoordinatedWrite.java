package io.ringshift.query.plan;

import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.LoadStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.TableRule;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A write that no shard can run alone. The driver first reads what it depends on, and then sends statements in which each
 * row's shard key is a literal. All spans are those of the application's statement.
 */
public sealed interface CoordinatedWrite {
    /** Plans {@code statement}, or rejects it if its result could differ from one server's. */
    static CoordinatedWrite plan(BoundStatement statement, TableResolver tables) throws UnsupportedStatementException {
        TokenizedStatement text = statement.text();
        List<TableRef> refs = TableRef.findAll(text);
        if (text.getVerb().equals("LOAD")) {
            return new LoadData(WriteTable.of(refs.get(0), tables), LoadStatement.parse(statement, refs.get(0)));
        }
        return text.isInsert()
                ? new CoordinatedInsertPlanner(text, WriteTable.of(refs.get(0), tables))
                        .createPlan(statement, refs, tables)
                : new RowChangePlanner(text, tables, refs).createPlan();
    }

    /** An expression that the driver evaluates. {@code destination} is the column that stores it; null if it is an operand. */
    record Input(Span span, SchemaCatalog.@Nullable Column destination) {}

    /** An insert with a list of values, of which {@code inputs} are evaluated first. */
    record InsertValues(WriteTable table, List<Input> inputs) implements CoordinatedWrite {}

    /**
     * An insert from a query.
     *
     * @param onDuplicate the {@code ON DUPLICATE KEY UPDATE} clause; empty if there is none
     * @param sourceColumns the references in that clause to columns of the query's tables
     * @param subqueries the scalar subqueries of that clause
     */
    record InsertSelect(
            WriteTable table,
            List<String> columns,
            Span query,
            Span onDuplicate,
            List<Span> sourceColumns,
            List<Input> subqueries)
            implements CoordinatedWrite {}

    record LoadData(WriteTable table, LoadStatement load) implements CoordinatedWrite {}

    /**
     * An UPDATE or DELETE.
     *
     * @param from the table references
     * @param sourceLabels the tables in {@code from} that are only read
     * @param targets in the order in which they must be written
     */
    record RowChanges(Span from, List<String> sourceLabels, List<Target> targets, boolean isJoin)
            implements CoordinatedWrite {}

    /**
     * A table of an UPDATE or DELETE.
     *
     * @param changes empty for a DELETE
     * @param movesRows whether it assigns a routing column, so that a row may have to be deleted and inserted
     * @param childKeys the foreign keys that refer to the table, if it moves rows
     * @param setsForeignKey whether an input is assigned to a foreign key, whose check needs one value for each statement
     */
    record Target(
            WriteTable table,
            List<Change> changes,
            boolean movesRows,
            List<ChildKey> childKeys,
            boolean setsForeignKey) {}

    /** An assignment. The row's shard evaluates {@code value}, once {@code inputs} have been replaced by literals. */
    record Change(String column, Span value, List<Input> inputs) {}

    /** A foreign key of the sharded table {@code child}. */
    record ChildKey(TableRule child, List<SchemaCatalog.ForeignKeyColumn> columns) {}
}

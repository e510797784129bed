package io.ringshift.query.plan;

import io.ringshift.query.sql.InsertStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.TableRule;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The routing plan of one normalized statement.
 *
 * @param registeredTables the references to registered tables, whose physical names may differ by shard
 * @param storedNames for registered tables with swapped names, the physical name without the suffix
 * @param databaseNameIndexes the indexes of the tokens that name the home database, each before a dot
 * @param provisional whether the statement names a table or lists values that the catalog does not contain
 * @param isPlainRead whether it is a non-locking read of only the cluster's database, which any replica can serve
 * @param updatesDerivedTables whether it writes a table whose changes the outbox propagates
 * @param inlinesDatabaseName whether it calls {@code DATABASE()} and cannot be gathered, so that a shard would evaluate the call
 * @param writtenName the first table that it writes, or else the routine that it calls; empty if there is neither
 */
public record StatementPlan(
        Effect effect,
        Access access,
        List<TableRef> registeredTables,
        Map<TableRef, String> storedNames,
        List<Integer> databaseNameIndexes,
        boolean provisional,
        boolean isPlainRead,
        boolean updatesDerivedTables,
        boolean inlinesDatabaseName,
        String writtenName) {
    public enum Effect {
        READ,
        WRITE,
        /** DDL and other statements that implicitly commit the open transaction. */
        DEFINE
    }

    public sealed interface Access {}

    /**
     * A statement that uses no sharded table.
     *
     * @param insert the parsed rows, if it inserts a list of values
     * @param idPosition the index of the {@code AUTO_INCREMENT} column in each row, or -1
     */
    public record HomeOnly(@Nullable InsertStatement insert, int idPosition) implements Access {}

    /**
     * A rejected statement. {@code isDdl} marks DDL, which does not predict the application's behavior after the first
     * cutover.
     */
    public record Unsupported(String reason, boolean isDdl) implements Access {}

    /**
     * A SELECT, UPDATE or DELETE on sharded tables.
     *
     * @param keyAssignments the values that an UPDATE assigns to shard key columns, which changes no row's key if it is the one that it filters by
     * @param columns the columns of each referenced table; empty where they are unknown
     * @param lookupColumnSets the column sets whose values determine one shard key of {@code table}, the first sharded table
     */
    public record Query(
            TableRule table,
            ShardKeyAnalyzer.Result keys,
            List<ShardKeyAnalyzer.KeyConstraint> keyAssignments,
            List<TableRef> sharded,
            Map<TableRef, List<SchemaCatalog.Column>> columns,
            List<Set<String>> lookupColumnSets,
            boolean callsRoutines)
            implements Access {
        public String getQualifiedKeyName() {
            return table.name() + "." + table.requireShardKey().column();
        }
    }

    /** A write that needs a {@link CoordinatedWrite}, whatever its values are. */
    public record Coordinated() implements Access {}

    /** DDL that must run on every shard of one registered table. */
    public record RegisteredTableDdl(TableRule table, TokenizedStatement.Span name) implements Access {}

    /** DDL that defines a view of sharded tables. Only the home shard stores it, and queries inline it. */
    public record ShardedView() implements Access {}

    /** A query over views of sharded tables, whose definitions must be inlined. */
    public record Views(List<View> views) implements Access {}

    /** A view to inline. {@code columns} supplies the column names, which {@code definition} lacks. */
    public record View(TableRef reference, String definition, List<SchemaCatalog.Column> columns) {}

    /**
     * An insert into a sharded table. A position is -1 if the column is omitted.
     *
     * @param charset the character set of the shard key column
     * @param serverGeneratesId whether the shard's server generates the table's {@code AUTO_INCREMENT} values
     */
    public record ShardedInsert(
            TableRule table,
            InsertStatement insert,
            int keyPosition,
            int idPosition,
            String charset,
            boolean serverGeneratesId)
            implements Access {
        public boolean isIdShardKey() {
            return table.autoId() != null
                    && table.autoId()
                            .column()
                            .equalsIgnoreCase(table.requireShardKey().column());
        }
    }

    /** For a change of a shard key or ID that a DELETE and an INSERT cannot replace. */
    public static UnsupportedStatementException createMoveError(TableRule rule, String cause) {
        return new UnsupportedStatementException("The statement may change the shard key or the ID of a row of "
                + rule.name() + ", which is not supported because " + cause
                + ". Omit the column, or delete and insert the row.");
    }
}

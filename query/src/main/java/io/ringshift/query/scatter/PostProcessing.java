package io.ringshift.query.scatter;

import io.ringshift.query.plan.JoinGraph;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The post-processing step that follows a statement's execution on its shards. */
public sealed interface PostProcessing {
    Merge CONCATENATE = new Merge(List.of(), 0, 0, Long.MAX_VALUE, false, Reduction.NONE);

    /**
     * The result consists of the shards' rows, merged.
     *
     * @param order the sort order of each shard's rows
     * @param hiddenColumnCount the number of sort columns appended to each row
     * @param readsClock whether the rows depend on the statement's start time, which all shards must then share
     */
    record Merge(
            List<SortKey> order,
            int hiddenColumnCount,
            long offset,
            long limit,
            boolean readsClock,
            Reduction reduction)
            implements PostProcessing {}

    /** How a merge combines rows of different shards. */
    enum Reduction {
        NONE,
        /** Rows with equal sort keys are duplicates, of which the first is kept. */
        DISTINCT,
        /** Each shard returns one row of exact numbers, and the result is their sum. */
        SUM
    }

    /**
     * One term of ORDER BY.
     *
     * @param column its index among the hidden columns
     * @param hasWeightColumns whether two more columns follow: the value's collation weight, and the padding weight
     */
    record SortKey(int column, boolean hasWeightColumns, boolean descending) {}

    /**
     * The rows of {@code parts} are sent to the home shard, which evaluates the final query. The statement first runs
     * there without returning rows, which validates it and yields its column metadata.
     *
     * @param original the statement as the application wrote it, whose hints apply to every step
     * @param copiedTables the tables that the final query replaces with the gathered rows
     * @param convertsToDate whether the final query evaluates a conversion that depends on the date flags of sql_mode
     */
    record Gather(
            TokenizedStatement original,
            List<TableRef> copiedTables,
            boolean convertsToDate,
            List<Part> parts,
            FinalQueryBuilder finalQueryBuilder)
            implements PostProcessing {
        /** Returns a warning for each table whose rows no condition limits. */
        public List<String> findWarnings() {
            return parts.stream()
                    .filter(part -> !part.isKeyQuery() && !part.isRestricted())
                    .map(Part::formatWholeTableWarning)
                    .distinct()
                    .toList();
        }
    }

    /**
     * A query whose rows need not be merged in any way. The parts run in the order of their list.
     *
     * @param columns one entry for each of its columns
     * @param table the table that it reads alone; null for partial aggregates
     * @param isKeyQuery whether it reads a table of the home shard, only to find keys for later parts. The final query reads
     *     that table again, and must see the same rows.
     * @param isFiltered whether {@code query} has a condition of its own
     */
    record Part(
            ShardStatement query,
            List<GatheredColumn> columns,
            @Nullable TableRef table,
            boolean isKeyQuery,
            boolean isFiltered,
            List<KeyFilter> keyFilters) {
        Part(ShardStatement query, List<GatheredColumn> columns) {
            this(query, columns, null, false, true, List.of());
        }

        public String formatWholeTableWarning() {
            return "The statement can read the whole table "
                    + Objects.requireNonNull(table).name()
                    + " to the home shard. Filter that table, or join it on its shard key.";
        }

        /** Whether a condition limits its rows, either its own or that of a table that it is joined to. */
        public boolean isRestricted() {
            return isFiltered || keyFilters.stream().anyMatch(KeyFilter::isSourceRestricted);
        }
    }

    /** Restricts a part to the keys that the part at {@code sourceIndex} has returned in the column at {@code columnIndex}. */
    record KeyFilter(JoinGraph.Edge edge, int sourceIndex, int columnIndex, boolean isSourceRestricted) {
        /** Returns the condition, given a list of values or a subquery. */
        public ShardStatement toCondition(ShardStatement keys) {
            return ShardStatement.fillTemplate(
                    edge.isNullAware() ? "($0 IN ($1) OR $0 IS NULL)" : "$0 IN ($1)",
                    ShardStatement.of(edge.target().toSql()),
                    keys);
        }
    }

    @FunctionalInterface
    interface FinalQueryBuilder {
        /** {@code tables} has a derived table, without an alias, for each part that is not a key query. */
        ShardStatement build(Shard home, List<ShardStatement> tables);
    }

    /**
     * Defers the statement until {@code lookup} has found the single shard key of the rows that it can change or lock.
     *
     * @param keyedStatement builds the statement restricted to one key
     * @param setsKey whether the statement assigns the shard key column, whose value must equal that key
     */
    record KeyLookupStep(ShardStatement lookup, Function<BindValue, ShardStatement> keyedStatement, boolean setsKey)
            implements PostProcessing {}
}

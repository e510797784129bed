package io.ringshift.query.plan;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.TableSource.ColumnRef;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.Conditions;
import io.ringshift.query.sql.Conditions.Equality;
import io.ringshift.query.sql.ConstantExpression;
import io.ringshift.query.sql.JoinTree;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.SlotEncodedIdColumn;
import io.ringshift.ring.TableRule;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Works out which keys the rows of each sharded table in a statement can have. A condition <em>binds</em> a table if no
 * row of it that fails the condition can affect the result: WHERE and an inner join's ON bind the tables of their own
 * query, and an outer join's ON binds only its optional side.
 */
public final class ShardKeyAnalyzer {
    private final TokenizedStatement text;
    private final TableResolver tables;
    private final List<TableSource> sharded = new ArrayList<>();
    private final Deque<QueryBlock> blocks = new ArrayDeque<>();
    private final Conditions conditions;
    private final JoinGraphBuilder joins;
    private final int verbIndex;
    private final Map<Integer, TableRef> tablesByStart = new HashMap<>();
    private final Set<TableRef> unvisited = new LinkedHashSet<>();
    private boolean aggregatesOuterRows;

    /**
     * Constrains the shard key of {@code table} to a list of {@link ConstantExpression constant expressions}.
     *
     * @param charset the character set of the key column; empty if it has none
     * @param slotIdColumn non-null if {@code values} are not shard keys, but IDs that may encode the slot
     */
    public record KeyConstraint(
            TableRule table,
            String charset,
            List<Span> values,
            @Nullable SlotEncodedIdColumn slotIdColumn) {}

    /**
     * The constraints that the statement's conditions imply.
     *
     * @param constraints one for each sharded table; empty if any table is unconstrained
     * @param anchor a table of the outermost query that has a row in every result row, and whose key all others share
     */
    public record Result(
            List<KeyConstraint> constraints, @Nullable Anchor anchor, JoinGraph joins) {
        static final Result UNCONSTRAINED = new Result(List.of(), null, JoinGraph.EMPTY);

        /** Returns the result for a statement that only the home shard can evaluate. */
        Result withoutKeys() {
            return new Result(List.of(), null, joins);
        }
    }

    /** {@code indexConstraint} constrains a lookup index of the table, whose entries contain the shard keys. */
    public record Anchor(
            TableRule table,
            String label,
            @Nullable KeyConstraint constraint,
            @Nullable KeyConstraint indexConstraint) {
        /** Its key column, as SQL within the statement. */
        public String getKeySql() {
            return SqlQuoting.quote(label) + "."
                    + SqlQuoting.quote(table.requireShardKey().column());
        }
    }

    /** A column of a sharded table. */
    private record ShardedColumn(TableSource source, TableRule table, String column) {
        boolean hasName(String name) {
            return column.equalsIgnoreCase(name);
        }

        boolean isKey() {
            return hasName(table.requireShardKey().column());
        }
    }

    private ShardKeyAnalyzer(TokenizedStatement text, TableResolver tables) {
        this.text = text;
        this.tables = tables;
        this.conditions = new Conditions(text);
        this.joins = new JoinGraphBuilder(text, tables);
        this.verbIndex = text.getVerbIndex();
    }

    /**
     * Analyzes a SELECT, UPDATE or DELETE whose table references are {@code refs}.
     *
     * @throws UnsupportedStatementException if a FROM clause cannot be parsed, or a sharded table is outside every FROM clause
     */
    static Result of(TokenizedStatement text, TableResolver tables, List<TableRef> refs)
            throws UnsupportedStatementException {
        ShardKeyAnalyzer analyzer = new ShardKeyAnalyzer(text, tables);
        for (TableRef ref : refs) {
            analyzer.tablesByStart.put(ref.getStartIndex(), ref);
            if (tables.isSharded(ref.database(), ref.name())) {
                analyzer.unvisited.add(ref);
            }
        }
        analyzer.analyzeQueries(new Span(0, text.size()));
        if (!analyzer.unvisited.isEmpty()) {
            throw UnsupportedStatementException.createSyntaxError(
                    text, analyzer.unvisited.iterator().next().index());
        }
        return analyzer.buildResult();
    }

    private Result buildResult() {
        Anchor anchor = null;
        for (TableSource source : sharded) {
            KeyConstraint constraint = source.constraint;
            for (TableSource dependent : constraint == null ? Set.<TableSource>of() : findSameKeySources(source)) {
                constrainKey(dependent, Objects.requireNonNull(constraint).values());
            }
        }
        for (TableSource source : sharded) {
            KeyConstraint slotIdConstraint = source.slotIdConstraint;
            for (TableSource dependent : findSameKeySources(source)) {
                if (slotIdConstraint != null && dependent.constraint == null) {
                    dependent.constraint = new KeyConstraint(
                            Objects.requireNonNull(dependent.rule),
                            "",
                            slotIdConstraint.values(),
                            slotIdConstraint.slotIdColumn());
                }
            }
        }
        for (TableSource source : sharded) {
            boolean isAnchor = source.block.isOutermost()
                    && !source.optional
                    && findSameKeySources(source).size() == sharded.size();
            if (isAnchor && anchor == null && !aggregatesOuterRows) {
                anchor = new Anchor(
                        Objects.requireNonNull(source.rule),
                        source.leaf.label(),
                        source.constraint,
                        source.indexConstraint);
            }
        }
        List<KeyConstraint> constraints = sharded.stream()
                .map(source -> source.constraint)
                .filter(Objects::nonNull)
                .toList();
        return new Result(
                constraints.size() == sharded.size() ? constraints : List.of(),
                anchor,
                tablesByStart.size() > 1 ? joins.build() : JoinGraph.EMPTY);
    }

    private static Set<TableSource> findSameKeySources(TableSource origin) {
        Set<TableSource> visited = new HashSet<>(Set.of(origin));
        Deque<TableSource> pending = new ArrayDeque<>(visited);
        while (!pending.isEmpty()) {
            pending.pop().sameKeySources.stream().filter(visited::add).forEach(pending::push);
        }
        return visited;
    }

    private void constrainKey(TableSource source, List<Span> values) {
        if (source.rule != null
                && !values.isEmpty()
                && (source.constraint == null
                        || values.size() < source.constraint.values().size())) {
            source.constraint = new KeyConstraint(source.rule, tables.getKeyCharset(source.rule), values, null);
        }
    }

    /** Analyzes each query block that starts in {@code span}, at any depth. */
    private void analyzeQueries(Span span) throws UnsupportedStatementException {
        for (int i = span.from(); i < span.to(); i++) {
            SqlToken token = text.getToken(i);
            boolean isWrite = i == verbIndex && (token.is("UPDATE") || token.is("DELETE"));
            if (token.is("SELECT") || isWrite) {
                ClauseRanges clauses = ClauseRanges.of(text, i);
                analyzeBlock(clauses, clauses.getTableReferences());
                i = clauses.end() - 1;
            } else if (token.is("TABLE") && tablesByStart.containsKey(i + 1)) {
                blocks.push(new QueryBlock(ClauseRanges.of(text, i), tables, blocks.peek()));
                TableRef table = Objects.requireNonNull(tablesByStart.get(i + 1));
                collectSources(new JoinTree.Leaf(table, table.getLabel()), blocks.getFirst());
                blocks.pop();
            } else if (blocks.size() > 1 && SelectStatement.isAggregateCallAt(text, i)) {
                aggregatesOuterRows |= mayUseOuterColumn(new Span(i + 2, text.findClosingParenthesis(i + 1)));
            }
        }
    }

    private void analyzeBlock(ClauseRanges clauses, Span from) throws UnsupportedStatementException {
        QueryBlock block = new QueryBlock(clauses, tables, blocks.peek());
        blocks.push(block);
        if (!from.isEmpty()) {
            collectSources(JoinTree.parse(text, from, tablesByStart), block);
        }
        Span where = clauses.getBody("WHERE");
        applyCondition(where, block.sources, block.sources);
        joins.addBlock(block);
        int whereEnd = Math.max(from.to(), where.to());
        analyzeQueries(new Span(clauses.start() + 1, from.from()));
        block.allSourcesVisible = false;
        analyzeQueries(from);
        block.allSourcesVisible = true;
        analyzeQueries(new Span(from.to(), whereEnd));
        // The ORDER BY after a set operation does not belong to its last block.
        block.allSourcesVisible = false;
        analyzeQueries(new Span(whereEnd, clauses.end()));
        blocks.pop();
    }

    /** In a subquery, an aggregate of an outer query's column aggregates that outer query. */
    private boolean mayUseOuterColumn(Span arguments) {
        QueryBlock block = blocks.getFirst();
        return text.anyMatch(arguments, i -> {
            SqlToken token = text.getToken(i);
            if (!token.isName()
                    || text.getToken(i + 1).is(".")
                    || text.getToken(i + 1).is("(")) {
                return false;
            } else if (text.getToken(i - 1).is(".")) {
                return block.findByLabel(text.getToken(i - 2).text(), block.sources) == null;
            }
            return block.findColumn(token.text(), block.sources) == null
                    && block.getOuterBlocks()
                            .flatMap(outer -> outer.sources.stream())
                            .anyMatch(source -> !source.hasKnownColumns() || source.hasColumn(token.text()));
        });
    }

    private List<TableSource> collectSources(JoinTree tree, QueryBlock block) {
        if (tree instanceof JoinTree.Join join) {
            return analyzeJoin(join, block);
        } else if (tree instanceof JoinTree.Nested nested) {
            return collectSources(nested.inner(), block);
        }
        JoinTree.Leaf leaf = (JoinTree.Leaf) tree;
        TableRef table = leaf.table();
        TableSource source = new TableSource(
                leaf, block, table == null ? List.of() : tables.getColumns(table.database(), table.name()));
        if (table != null && tables.isSharded(table.database(), table.name())) {
            source.rule = tables.findRule(table);

            sharded.add(source);
            unvisited.remove(table);
        }
        block.sources.add(source);
        return List.of(source);
    }

    private List<TableSource> analyzeJoin(JoinTree.Join join, QueryBlock block) {
        List<TableSource> left = collectSources(join.left(), block);
        List<TableSource> right = collectSources(join.right(), block);
        List<TableSource> both = new ArrayList<>(left);
        both.addAll(right);
        List<TableSource> bound = switch (join.type()) {
            case LEFT -> right;
            case RIGHT -> left;
            case COMMA, INNER -> both;
        };
        block.leftToRight &= join.type() != JoinTree.JoinType.COMMA && join.type() != JoinTree.JoinType.RIGHT;
        block.hasNaturalJoin |= join.natural();
        bound.forEach(source -> source.optional |= bound.size() < both.size());
        applyCondition(join.condition(), both, bound);
        joins.addCondition(block, join.condition(), both, bound);
        for (String column : join.natural() ? findCommonColumns(left, right) : join.usingColumns()) {
            ColumnRef leftColumn = block.findColumn(column, left);
            ColumnRef rightColumn = block.findColumn(column, right);
            linkFields(toField(leftColumn), toField(rightColumn), bound);
            joins.addEquality(leftColumn, rightColumn, bound);
            block.usingColumns.add(column.toLowerCase(Locale.ROOT));
        }
        return both;
    }

    /** A natural join ignores invisible columns, so a name that is invisible in any of the tables is left out. */
    private List<String> findCommonColumns(List<TableSource> left, List<TableSource> right) {
        List<SchemaCatalog.Column> columns = Stream.concat(left.stream(), right.stream())
                .flatMap(source -> source.columns.stream())
                .toList();
        Set<String> invisible = columns.stream()
                .filter(column -> !column.visible())
                .map(column -> column.name().toLowerCase(Locale.ROOT))
                .collect(Collectors.toSet());
        return columns.stream()
                .map(column -> column.name().toLowerCase(Locale.ROOT))
                .filter(name -> !invisible.contains(name))
                .distinct()
                .toList();
    }

    private void applyCondition(Span condition, List<TableSource> visible, List<TableSource> bound) {
        if (condition.isEmpty()) {
            return;
        }
        List<Span> conjuncts = conditions.splitConjunction(condition);
        if (conjuncts.size() > 1) {
            conjuncts.forEach(conjunct -> applyCondition(conjunct, visible, bound));
        } else if (conditions.splitDisjunction(condition).size() > 1) {
            bound.stream()
                    .filter(source -> source.rule != null)
                    .forEach(source -> constrainKey(source, findKeyCandidates(condition, source, visible)));
        } else {
            for (Equality equality : conditions.findEqualities(condition)) {
                ShardedColumn field = resolveColumn(equality.operand(), visible);
                List<Span> candidates = equality.candidates();
                if (field != null && candidates.size() == 1) {
                    linkFields(field, resolveColumn(candidates.get(0), visible), bound);
                }
                if (field != null && bound.contains(field.source()) && areConstants(candidates)) {
                    constrainColumn(field, candidates);
                }
            }
        }
    }

    /**
     * Returns the constants of which the key of {@code source} must equal one for {@code condition} to hold; empty if
     * unconstrained.
     */
    private List<Span> findKeyCandidates(Span condition, TableSource source, List<TableSource> visible) {
        List<Span> disjuncts = conditions.splitDisjunction(condition);
        List<Span> operands = disjuncts.size() > 1 ? disjuncts : conditions.splitConjunction(condition);
        if (operands.size() == 1) {
            return conditions.findEqualities(condition).stream()
                    .filter(equality -> isKeyOf(source, resolveColumn(equality.operand(), visible))
                            && areConstants(equality.candidates()))
                    .map(Equality::candidates)
                    .findFirst()
                    .orElse(List.of());
        }
        List<Span> values = new ArrayList<>();
        for (Span operand : operands) {
            List<Span> operandValues = findKeyCandidates(operand, source, visible);
            if (disjuncts.size() > 1 ? operandValues.isEmpty() : !operandValues.isEmpty()) {
                return operandValues;
            }
            values.addAll(operandValues);
        }
        return values;
    }

    private static boolean isKeyOf(TableSource source, @Nullable ShardedColumn field) {
        return field != null && field.source().equals(source) && field.isKey();
    }

    private boolean areConstants(List<Span> values) {
        return !values.isEmpty() && values.stream().allMatch(value -> ConstantExpression.isSupported(text, value));
    }

    /** Records a constraint on the shard key, on a slot-encoded ID column, or on a column with a lookup index. */
    private void constrainColumn(ShardedColumn field, List<Span> values) {
        TableSource source = field.source();
        if (field.isKey()) {
            constrainKey(source, values);
        }
        SlotEncodedIdColumn id = tables.findSlotIdColumn(field.table(), field.column());
        TableRule index = tables.findLookupIndex(field.table(), field.column());
        source.slotIdConstraint =
                id == null ? source.slotIdConstraint : new KeyConstraint(field.table(), "", values, id);
        // The lookup compares the values with the index's column, which must give the same rows.
        source.indexConstraint = index == null || !values.stream().allMatch(Span::isSingle)
                ? source.indexConstraint
                : new KeyConstraint(index, "", values, null);
    }

    /** Records that equal values of two fields imply equal shard keys. */
    private void linkFields(@Nullable ShardedColumn a, @Nullable ShardedColumn b, List<TableSource> bound) {
        if (a != null
                && b != null
                && ((a.isKey() && b.isKey()) || references(a, b) || references(b, a))
                && a.table().requireShardKey().hasSameSlots(b.table().requireShardKey())) {
            if (bound.contains(b.source())) {
                a.source().sameKeySources.add(b.source());
            }
            if (bound.contains(a.source())) {
                b.source().sameKeySources.add(a.source());
            }
        }
    }

    private boolean references(ShardedColumn child, ShardedColumn parent) {
        return tables.findForeignKeys(child.table(), parent.table())
                .anyMatch(key -> child.hasName(key.childColumn()) && parent.hasName(key.parentColumn()));
    }

    /** Resolves {@code expression} to a column of a sharded table; null if it is not one, or is ambiguous. */
    private @Nullable ShardedColumn resolveColumn(Span expression, List<TableSource> visible) {
        return toField(blocks.getFirst().resolveColumn(expression, visible));
    }

    private static @Nullable ShardedColumn toField(@Nullable ColumnRef column) {
        TableRule rule = column == null ? null : column.source().rule;
        return column == null || rule == null ? null : new ShardedColumn(column.source(), rule, column.name());
    }
}

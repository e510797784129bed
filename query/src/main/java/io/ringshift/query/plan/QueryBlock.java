package io.ringshift.query.plan;

import io.ringshift.query.plan.TableSource.ColumnRef;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.Conditions;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The name scope of one SELECT, UPDATE or DELETE. */
final class QueryBlock {
    final ClauseRanges clauses;
    final List<TableSource> sources = new ArrayList<>();
    final Set<String> usingColumns = new HashSet<>();

    /** Whether a column that USING merges is its first table's. */
    boolean leftToRight = true;

    boolean hasNaturalJoin;

    /** Whether the subquery that is being analyzed can refer to all {@code sources}. A derived table cannot. */
    boolean allSourcesVisible = true;

    private final TokenizedStatement text;
    private final TableResolver tables;
    private final @Nullable QueryBlock parent;

    QueryBlock(ClauseRanges clauses, TableResolver tables, @Nullable QueryBlock parent) {
        this.clauses = clauses;
        this.text = clauses.text();
        this.tables = tables;
        this.parent = parent;
    }

    boolean isOutermost() {
        return text.getToken(clauses.start()).depth() == 0;
    }

    /** Returns the enclosing blocks, from the nearest. */
    Stream<QueryBlock> getOuterBlocks() {
        return Stream.iterate(parent, Objects::nonNull, block -> Objects.requireNonNull(block).parent);
    }

    /** Resolves {@code expression} to a column of {@code visible} or of an outer block; null if it is none, or is ambiguous. */
    @Nullable
    ColumnRef resolveColumn(Span expression, List<TableSource> visible) {
        Span name = new Conditions(text).stripParentheses(expression);
        int length = name.to() - name.from();
        if (length % 2 == 0
                || length > 5
                || text.anyMatch(
                        name,
                        i -> (i - name.from()) % 2 == 0
                                ? !text.getToken(i).isName()
                                : !text.getToken(i).is("."))) {
            return null;
        }
        String column = text.getToken(name.to() - 1).text();
        if (length == 1) {
            boolean isCorrelated =
                    sources.stream().allMatch(source -> source.hasKnownColumns() && !source.hasColumn(column));
            return isCorrelated && parent != null && parent.allSourcesVisible
                    ? parent.findColumn(column, parent.sources)
                    : findColumn(column, visible);
        }
        String label = text.getToken(name.to() - 3).text();
        TableSource source = findByLabel(label, visible);
        source = source == null ? findInOuterBlocks(label) : source;
        return source == null ? null : new ColumnRef(source, column);
    }

    /** Resolves an unqualified name among {@code visible}; null unless its table is certain. */
    @Nullable
    ColumnRef findColumn(String column, List<TableSource> visible) {
        boolean merged = hasNaturalJoin || usingColumns.contains(column.toLowerCase(Locale.ROOT));
        List<TableSource> owners = visible.stream()
                .filter(source -> source.hasKnownColumns() ? source.hasColumn(column) : merged)
                .toList();
        return owners.size() == 1
                        || (!owners.isEmpty()
                                && merged
                                && leftToRight
                                && owners.get(0).hasKnownColumns())
                ? new ColumnRef(owners.get(0), column)
                : null;
    }

    /** Returns null if the nearest table with that label may be out of scope, and another one has the label too. */
    private @Nullable TableSource findInOuterBlocks(String label) {
        List<QueryBlock> candidates = getOuterBlocks()
                .filter(block -> findByLabel(label, block.sources) != null)
                .toList();
        return candidates.size() == 1 || (!candidates.isEmpty() && candidates.get(0).allSourcesVisible)
                ? findByLabel(label, candidates.get(0).sources)
                : null;
    }

    @Nullable
    TableSource findByLabel(String label, List<TableSource> candidates) {
        return candidates.stream()
                .filter(source -> tables.isSameName(source.leaf.label(), label))
                .findFirst()
                .orElse(null);
    }
}

package io.ringshift.query.route;

import com.google.common.base.Ascii;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.scatter.GatherPlanner;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Carries the locking clauses of a query over to the queries that fetch its tables' rows. */
public final class LockingClauses {
    private static final Set<String> CLAUSE_STARTS = Set.of("FOR", "LOCK");
    private static final Set<String> SET_OPERATORS = Set.of("UNION", "EXCEPT", "INTERSECT");

    private LockingClauses() {}

    /** Rejects a locking query whose locks cannot be taken table by table. */
    static void validateForGather(TokenizedStatement text, String keyName) throws UnsupportedStatementException {
        if (text.anyMatch(i -> text.matchesKeywords(i, "SKIP", "LOCKED"))) {
            throw new UnsupportedStatementException(
                    "A query that combines rows of several shards cannot use SKIP LOCKED. Join on the shard key, or filter by "
                            + keyName + " with =.");
        }
        List<ClauseRanges> blocks = findBlocks(text);
        if (text.anyMatch(i -> text.startsLockingClause(i)
                && blocks.stream()
                        .noneMatch(block -> block.start() < i
                                && i < block.end()
                                && text.getToken(block.start()).depth()
                                        == text.getToken(i).depth()))) {
            throw new UnsupportedStatementException(
                    "A locking clause follows a parenthesized query that combines rows of several shards. Move it inside the parentheses.");
        }
    }

    private static List<ClauseRanges> findBlocks(TokenizedStatement text) {
        return IntStream.range(0, text.size())
                .filter(i -> text.getToken(i).is("SELECT"))
                .mapToObj(i -> ClauseRanges.of(text, i))
                .toList();
    }

    /** Removes {@code copiedTables} from the OF lists of {@code text}. */
    static SqlRewriter removeCopiedTables(TokenizedStatement text, List<TableRef> copiedTables, SqlRewriter rewrite) {
        if (text.locksRows()) {
            copiedTables.stream()
                    .collect(Collectors.groupingBy(
                            table -> ClauseRanges.enclosing(text, table),
                            Collectors.mapping(TableRef::getLabel, Collectors.toList())))
                    .forEach((block, labels) -> labels.forEach(label -> extractClause(block, label, labels, rewrite)));
        }
        return rewrite;
    }

    /** Returns {@code part} with the locking clause that the query of {@code gather} has for its tables. */
    public static ShardStatement lockPart(PostProcessing.Gather gather, BoundStatement part) {
        TokenizedStatement text = gather.original();
        String clause;
        if (gather.copiedTables().isEmpty()) {
            clause = text.getSourceText(findOutermostClause(text));
        } else {
            TableRef fetched = TableRef.findAll(part.text()).get(0);
            // Several blocks can have the same table under one label. FOR UPDATE then outranks a shared lock.
            clause = TableRef.findAll(text).stream()
                    .filter(table -> table.name().equals(fetched.name())
                            && table.getLabel().equals(fetched.getLabel()))
                    .map(table -> extractClause(
                            ClauseRanges.enclosing(text, table),
                            table.getLabel(),
                            List.of(),
                            new SqlRewriter(new BoundStatement(text, null))))
                    .max(Comparator.comparing(
                                    (String found) -> Ascii.toUpperCase(found).contains("UPDATE"))
                            .thenComparing(String::length))
                    .orElse("");
        }
        return new SqlRewriter(part)
                .insertAfter(part.text().size() - 1, " " + clause)
                .build();
    }

    private static Span findOutermostClause(TokenizedStatement text) {
        int start = IntStream.range(0, text.size())
                .filter(i -> text.getToken(i).depth() == 0 && text.startsLockingClause(i))
                .findFirst()
                .orElse(text.size());
        return new Span(start, text.size());
    }

    /** Returns the query with {@code LIMIT 0} in place of its limit and its outermost locking clause. */
    static ShardStatement withLimitZero(TokenizedStatement text, SqlRewriter rewrite) {
        return GatherPlanner.withLimitZero(text, rewrite.replace(findOutermostClause(text), ""));
    }

    /** Returns {@code query} with {@code FOR SHARE} in each block that has tables and no locking clause. */
    public static ShardStatement addSharedLocks(BoundStatement query) {
        TokenizedStatement text = query.text();
        SqlRewriter rewrite = new SqlRewriter(query);
        for (ClauseRanges block : findBlocks(text)) {
            if (!block.hasClause("FROM") || block.findKeywordIndex("FOR") < block.end()) {
                continue;
            }
            SqlToken before = text.getToken(block.start() - 1);
            if (text.getToken(block.end()).isAnyOf(SET_OPERATORS)
                    || before.isAnyOf(SET_OPERATORS)
                    || before.is("ALL")
                    || before.is("DISTINCT")) {
                // An operand with a locking clause needs parentheses, which ORDER BY and LIMIT of the set operation
                // follow.
                rewrite.insertAfter(block.start() - 1, " (")
                        .insertAfter(block.findKeywordIndex("ORDER") - 1, " FOR SHARE) ");
            } else {
                rewrite.insertAfter(block.end() - 1, " FOR SHARE ");
            }
        }
        return rewrite.build();
    }

    /** Returns the locking clause of {@code block} that covers the table {@code label}, without its OF list. {@code rewrite} removes {@code replacedLabels} from that list, since a derived table cannot be listed. */
    static String extractClause(ClauseRanges block, String label, List<String> replacedLabels, SqlRewriter rewrite) {
        TokenizedStatement text = block.text();
        int depth = text.getToken(block.start()).depth();
        for (int start = block.findKeywordIndex("FOR"); start < block.end(); ) {
            int end = Math.min(block.end(), text.findKeyword(start + 1, CLAUSE_STARTS, depth));
            if (!text.getToken(start + 2).is("OF")) {
                return text.getSourceText(new Span(start, end));
            }
            int listEnd = start + 4;
            while (text.getToken(listEnd).is(",") || text.getToken(listEnd).is(".")) {
                listEnd += 2;
            }
            List<Span> listed = text.splitItems(start + 3, listEnd);
            if (listed.stream().anyMatch(table -> text.getToken(table.to() - 1).matchesName(label))) {
                String strength = text.getSourceText(new Span(start, start + 2)) + " ";
                String option = " " + text.getSourceText(new Span(listEnd, end));
                String tables = listed.stream()
                        .filter(table -> replacedLabels.stream().noneMatch(text.getToken(table.to() - 1)::matchesName))
                        .map(text::getSourceText)
                        .collect(Collectors.joining(", "));
                rewrite.replace(new Span(start, end), tables.isEmpty() ? "" : strength + "OF " + tables + option);
                return strength + option;
            }
            start = end;
        }
        return "";
    }
}

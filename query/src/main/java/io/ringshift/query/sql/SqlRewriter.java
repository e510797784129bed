package io.ringshift.query.sql;

import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Edits a statement at token level and keeps its bind values aligned. All other text is preserved, including hints and
 * comments.
 */
public final class SqlRewriter {
    private final TokenizedStatement text;
    private final @Nullable List<BindValue> parameters;
    private final List<Edit> edits = new ArrayList<>(0);

    /** Replaces the characters from {@code start} to {@code end}. */
    private record Edit(int start, int end, ShardStatement fragment) {}

    public SqlRewriter(BoundStatement statement) {
        this.text = statement.text();
        this.parameters = statement.parameters();
    }

    public SqlRewriter replace(Span span, ShardStatement fragment) {
        if (span.isEmpty()) {
            return insertAfter(span.from() - 1, fragment);
        }
        edits.add(new Edit(
                text.getToken(span.from()).start(), text.getToken(span.to() - 1).end(), fragment));
        return this;
    }

    public SqlRewriter replace(Span span, String sql) {
        return replace(span, ShardStatement.of(sql));
    }

    public SqlRewriter replace(int tokenIndex, String sql) {
        return replace(new Span(tokenIndex, tokenIndex + 1), sql);
    }

    public SqlRewriter replace(Span span, long number) {
        return replace(span, createNumberFragment("", number));
    }

    public SqlRewriter insertAfter(int tokenIndex, ShardStatement fragment) {
        edits.add(new Edit(
                text.getToken(tokenIndex).end(), text.getToken(tokenIndex).end(), fragment));
        return this;
    }

    public SqlRewriter insertAfter(int tokenIndex, String sql) {
        return insertAfter(tokenIndex, ShardStatement.of(sql));
    }

    public SqlRewriter insertAfter(int tokenIndex, String prefix, long number) {
        return insertAfter(tokenIndex, createNumberFragment(prefix, number));
    }

    /** Uses a bind parameter if the statement is prepared, so that its SQL text stays constant. */
    private ShardStatement createNumberFragment(String prefix, long number) {
        return parameters == null
                ? ShardStatement.of(prefix + number)
                : new ShardStatement(prefix + "?", List.of(BindValue.of(number)));
    }

    /** Adds a condition to the outermost WHERE. */
    public SqlRewriter addCondition(ShardStatement condition) {
        Span where = ClauseRanges.outermost(text).getBody("WHERE");
        return where.isEmpty()
                ? insertAfter(where.from() - 1, ShardStatement.fillTemplate(" WHERE $0 ", condition))
                : insertAfter(where.from() - 1, " (")
                        .insertAfter(where.to() - 1, ShardStatement.fillTemplate(") AND $0 ", condition));
    }

    public ShardStatement build() {
        return edits.isEmpty() ? new ShardStatement(text.sql, parameters) : buildRange(0, 0, text.sql.length());
    }

    /** Builds only {@code span}, with the edits inside it applied. */
    public ShardStatement build(Span span) {
        // An empty list item is a syntax error, which the server reports.
        if (span.isEmpty()) {
            return ShardStatement.of("");
        }
        return buildRange(
                span.from(),
                text.getToken(span.from()).start(),
                text.getToken(span.to() - 1).end());
    }

    private ShardStatement buildRange(int firstToken, int start, int end) {
        edits.sort(Comparator.comparingInt(Edit::start).thenComparingInt(Edit::end));
        StringBuilder sql = new StringBuilder(end - start + 32);
        List<BindValue> outputParameters = new ArrayList<>();
        int copiedOffset = start;
        int tokenIndex = firstToken;
        for (Edit edit : edits) {
            // Skip an edit inside a range that has already been replaced.
            if (edit.start() >= copiedOffset && edit.end() <= end) {
                tokenIndex = collectParameters(tokenIndex, copiedOffset, edit.start(), outputParameters);
                sql.append(text.sql, copiedOffset, edit.start())
                        .append(edit.fragment().sql());
                outputParameters.addAll(
                        Objects.requireNonNullElse(edit.fragment().parameters(), List.of()));
                copiedOffset = edit.end();
            }
        }
        collectParameters(tokenIndex, copiedOffset, end, outputParameters);
        sql.append(text.sql, copiedOffset, end);
        return new ShardStatement(
                sql.toString(), parameters == null && outputParameters.isEmpty() ? null : outputParameters);
    }

    /**
     * Adds the bind values between the offsets {@code start} and {@code end} to {@code outputParameters}, and returns the index of
     * the next token.
     */
    private int collectParameters(int firstToken, int start, int end, List<BindValue> outputParameters) {
        int i = firstToken;
        for (; parameters != null && i < text.size() && text.getToken(i).start() < end; i++) {
            if (text.getToken(i).parameterIndex() >= 0 && text.getToken(i).start() >= start) {
                outputParameters.add(parameters.get(text.getToken(i).parameterIndex()));
            }
        }
        return i;
    }
}

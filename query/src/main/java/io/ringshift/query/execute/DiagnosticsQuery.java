package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.result.Rows;
import io.ringshift.query.result.Warning;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.SelectClauses;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.util.List;
import java.util.stream.Stream;

/** Answers {@code SHOW WARNINGS}, {@code SHOW ERRORS} and their {@code COUNT(*)} forms from the session's {@link Diagnostics}. */
record DiagnosticsQuery(ClientSession session, BoundStatement statement) {
    private static final int COUNT_FORM_SIZE = 6;

    static boolean canHandle(TokenizedStatement text) {
        return text.getToken(0).is("SHOW") && text.getToken(1).is("WARNINGS", "ERRORS", "COUNT");
    }

    QueryResult run(ExecutionContext execution) throws QueryException {
        TokenizedStatement text = statement.text();
        // The server checks the syntax and defines the columns. Its rows belong to the connection's previous borrower.
        List<ResultColumn> columns = session.runOnAnyHomeConnection(
                        home -> home.execute(statement.toUnmodifiedStatement(), execution))
                .getBufferedRows()
                .columns();
        Diagnostics diagnostics = session.getState().diagnostics;
        List<Warning> warnings = text.hasKeyword("ERRORS") ? diagnostics.getErrors() : diagnostics.getWarnings();
        Stream<byte[][]> rows =
                text.size() == COUNT_FORM_SIZE && text.getToken(1).is("COUNT")
                        ? Stream.<byte[][]>of(new byte[][] {formatNumber(warnings.size())})
                        : applyLimit(warnings.stream()).map(warning -> new byte[][] {
                            warning.level().getBytes(US_ASCII),
                            formatNumber(warning.errorNumber()),
                            warning.message().getBytes(columns.get(2).getCharset())
                        });
        return QueryResult.of(new Rows.Computed(columns, rows.toList()), List.of());
    }

    private static byte[] formatNumber(int number) {
        return String.valueOf(number).getBytes(US_ASCII);
    }

    private Stream<Warning> applyLimit(Stream<Warning> warnings) {
        Span limit = SelectClauses.findLimit(statement.text());
        int offsetIndex = statement.text().limitOffsetIndex;
        if (limit.isEmpty()) {
            return warnings;
        }
        int countIndex = offsetIndex == limit.from() + 1 ? limit.to() - 1 : limit.from() + 1;
        return warnings.skip(offsetIndex < 0 ? 0 : readCount(offsetIndex)).limit(readCount(countIndex));
    }

    private int readCount(int index) {
        return statement.getValue(index) instanceof Number count ? (int) count.doubleValue() : 0;
    }
}

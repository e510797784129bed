package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.base.CharMatcher;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.WriteTable;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.Warning;
import io.ringshift.query.sql.Assignment;
import io.ringshift.query.sql.LoadStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Runs {@code LOAD DATA LOCAL} as inserts of the file's rows, in constant memory. */
final class LoadDataExecutor {
    /** In other character sets, a byte of a multibyte character can equal a delimiter. */
    private static final Pattern SUPPORTED_CHARSET =
            Pattern.compile("(?i)utf8(mb[34])?|latin\\d|ascii|binary|cp125\\d|cp8\\d\\d|koi8[ru]|greek|hebrew");

    private static final Pattern BINARY_KIND = Pattern.compile(".*(binary|blob|point|linestring|polygon)|bit|geom.*");
    private static final int TOO_FEW_FIELDS = 1261;
    private static final int TOO_MANY_FIELDS = 1262;

    private final WriteSteps steps;
    private final WriteTable table;
    private final LoadStatement load;
    private final TokenizedStatement text;
    /** The column of each field, or its user variable with the {@code @}. */
    private final List<String> fieldNames;
    /** The fields that are inserted as they are, by their indexes. */
    private final List<Integer> storedFields;

    LoadDataExecutor(WriteSteps steps, WriteTable table, LoadStatement load) {
        this.steps = steps;
        this.table = table;
        this.load = load;
        this.text = steps.statement.text();
        this.fieldNames = load.fields().isEmpty()
                ? table.getVisibleColumnNames()
                : load.fields().stream().map(this::getName).toList();
        this.storedFields = IntStream.range(0, fieldNames.size())
                .filter(i -> !fieldNames.get(i).startsWith("@") && !isAssigned(fieldNames.get(i)))
                .boxed()
                .toList();
    }

    private String getName(int tokenIndex) {
        SqlToken token = text.getToken(tokenIndex);
        return token.kind() == SqlToken.Kind.USER_VARIABLE
                ? "@" + CharMatcher.anyOf("@`'\"").removeFrom(token.text())
                : token.text();
    }

    private boolean isAssigned(String column) {
        return load.assignments().stream().anyMatch(assignment -> assignment.assignsColumn(column));
    }

    void run() throws QueryException, IOException {
        String charset = load.charset() != null
                ? load.charset()
                : GatherExecutor.readVariable(
                        steps.executor.createStep(false),
                        steps.executor.acquireHomeConnection(),
                        "SELECT @@character_set_database");
        if (!SUPPORTED_CHARSET.matcher(charset).matches()) {
            throw new UnsupportedStatementException(
                    "LOAD DATA into a sharded table cannot read a file in this character set. Convert the file to UTF-8, and add CHARACTER SET utf8mb4.");
        }
        List<String> columns = Stream.concat(
                        storedFields.stream().map(fieldNames::get),
                        load.assignments().stream().map(Assignment::column))
                .toList();
        // Without REPLACE, LOCAL implies IGNORE.
        ShardStatement head = ShardStatement.fillTemplate(
                (load.replaces() ? "REPLACE" : "INSERT IGNORE") + " INTO $0 ($1) VALUES",
                steps.copySpan(load.table()),
                ShardStatement.of(SqlQuoting.quoteAll(columns)));
        RowChunk chunk = new RowChunk(
                RowChunk.MAX_ROW_COUNT,
                rows -> steps.write(ShardStatement.fillTemplate("$0 $1", head, RowChunk.toRowList(rows))));
        try (InputStream file =
                steps.executor.router.backend.openLocalFile(load.fileName(), steps.executor.execution)) {
            DelimitedFileReader reader = new DelimitedFileReader(file, load.format());
            for (long i = 0; i < load.ignoredLineCount() && !reader.isAtEnd(); i++) {
                reader.skipLine();
            }
            long rowNumber = 0;
            for (List<Optional<String>> fields = reader.readFields(fieldNames.size());
                    fields != null;
                    fields = reader.readFields(fieldNames.size())) {
                rowNumber++;
                chunk.add(toRow(toLiterals(fields, charset, rowNumber)));
                if (reader.skipLine()) {
                    reportFieldCount(
                            TOO_MANY_FIELDS,
                            "Row " + rowNumber
                                    + " was truncated; it contained more data than there were input columns");
                }
            }
        }
        chunk.flush();
    }

    private List<ShardStatement> toLiterals(List<Optional<String>> fields, String charset, long rowNumber)
            throws QueryException {
        List<ShardStatement> literals = new ArrayList<>();
        for (int i = 0; i < fieldNames.size(); i++) {
            SchemaCatalog.Column column = table.findColumn(fieldNames.get(i));
            String field = i < fields.size() ? fields.get(i).orElse(null) : null;
            if (column != null && i >= fields.size()) {
                reportFieldCount(TOO_FEW_FIELDS, "Row " + rowNumber + " doesn't contain data for all columns");
                // The server stores the type's zero value in place of a constant default.
                literals.add(ShardStatement.of(
                        !column.hasDefault() || column.mayReadClock()
                                ? "DEFAULT"
                                : column.charset().isEmpty() && !isBinary(column) ? "0" : "''"));
            } else if (field == null
                    || (column != null && (column.generated() || (column.autoIncrement() && field.isEmpty())))) {
                literals.add(column != null && column.generated() ? ShardStatement.of("DEFAULT") : ValueLiterals.NULL);
            } else {

                literals.add(ValueLiterals.toStringLiteral(
                        field.getBytes(ISO_8859_1), column != null && isBinary(column) ? "binary" : charset));
            }
        }
        return literals;
    }

    private static boolean isBinary(SchemaCatalog.Column column) {
        return BINARY_KIND.matcher(column.kind()).matches();
    }

    private void reportFieldCount(int errorNumber, String message) throws QueryException {
        if (load.replaces() && steps.isStrict()) {
            throw new QueryException(message, "01000", errorNumber);
        }
        steps.addWarning(new Warning(message, "01000", errorNumber));
    }

    private List<ShardStatement> toRow(List<ShardStatement> literals) throws UnsupportedStatementException {
        List<ShardStatement> row = new ArrayList<>(Lists.transform(storedFields, literals::get));
        for (Assignment assignment : load.assignments()) {
            SqlRewriter rewrite = new SqlRewriter(steps.statement);
            for (int i = assignment.value().from(); i < assignment.value().to(); i++) {
                int fieldIndex = Iterables.indexOf(fieldNames, getName(i)::equalsIgnoreCase);
                boolean isVariable = text.getToken(i).kind() == SqlToken.Kind.USER_VARIABLE;
                if (isVariable && fieldIndex < 0) {
                    throw new UnsupportedStatementException(
                            "LOAD DATA uses a user variable that is not in its list of fields. Use a literal or a parameter.");
                }
                // An insert can refer to the columns that it has set, except in the value of a routing column.
                boolean isColumn = fieldIndex >= 0
                        && text.getToken(i).isName()
                        && !text.getToken(i + 1).is("(")
                        && !text.getToken(i - 1).is(".");
                if (isVariable
                        || (isColumn
                                && (!storedFields.contains(fieldIndex)
                                        || table.isRoutingColumn(assignment.column())))) {
                    rewrite.replace(i, " " + literals.get(fieldIndex).sql() + " ");
                }
            }
            row.add(rewrite.build(assignment.value()));
        }
        return row;
    }
}

package io.ringshift.connectors.postgresql;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.admin.schema.ParsedCreateTable;
import io.ringshift.admin.schema.TableElement;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.row.RowCodec;
import io.ringshift.connectors.mysql.transform.OutputColumn;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.replication.RowRejectedException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * Translates the values that MySQL supplies by itself (defaults and {@code ON UPDATE CURRENT_TIMESTAMP}) for a table
 * that the job created. Without them, an application's writes after the cutover would store NULL or stale values.
 */
final class ColumnDefaults {
    /** The prefix of the triggers that it creates. They ignore the job's own sessions. */
    static final String TRIGGER_PREFIX = "_ringshift_on_update";

    private static final String PROBE_TABLE = "_ringshift_default";

    private final TargetTablePlan tablePlan;
    private final PostgresUrl url;
    private final String table;
    private final PhysicalTable referenceTable;
    private final AdminConnection source;
    private final List<String> statements = new ArrayList<>();
    private final List<ValidationIssue> issues = new ArrayList<>();

    private ColumnDefaults(TargetTablePlan tablePlan, PostgresUrl url, AdminConnection source) {
        this.tablePlan = tablePlan;
        this.url = url;
        this.table = url.qualifyTableName(tablePlan.name());
        this.referenceTable = tablePlan.getFirstInput().getReferenceTable();
        this.source = source;
    }

    /**
     * Returns idempotent PostgreSQL statements, and rejects a column that cannot be translated. A default that the
     * target's column already has is kept.
     *
     * @param source a session on the server of the table plan's first input
     */
    static List<String> translate(
            TargetTablePlan tablePlan, PostgresUrl url, PostgresTableMetadata relation, AdminConnection source) {
        ColumnDefaults defaults = new ColumnDefaults(tablePlan, url, source);

        for (TableElement definition :
                ParsedCreateTable.read(source, defaults.referenceTable.table()).getElements(TableElement.Kind.COLUMN)) {
            tablePlan
                    .findOutputByOrigin(definition.getName())
                    .ifPresent(
                            output -> defaults.translateColumn(definition, output, relation.getColumn(output.name())));
        }
        ValidationIssue.throwIfAny(
                "Cannot cut over: writes to " + tablePlan.name() + " would miss values that MySQL supplies.",
                defaults.issues);
        return defaults.statements;
    }

    private void translateColumn(TableElement definition, OutputColumn output, PostgresColumn column) {
        SqlTokens tokens = definition.tokens();
        if (tokens.indexOf("ON", "UPDATE") >= 0) {
            addUpdateTrigger(column);
        }
        if (column.hasDefault()) {
            return;
        }
        Column origin = Objects.requireNonNull(output.origin());
        if (origin.isGenerated()) {
            issues.add(ValidationIssue.blocksMove(
                    "The column " + column.name() + " is generated as " + origin.generation() + ".",
                    "Omit it from the select, or run with PostgreSQL's form of the expression: ALTER"
                            + " TABLE " + table
                            + " DROP " + column.getQuotedName() + ", ADD " + column.getQuotedName() + " "
                            + column.type()
                            + " GENERATED ALWAYS AS (EXPRESSION) STORED"));
            return;
        }
        int valueIndex = tokens.indexOf("DEFAULT") + 1;
        SqlToken value = tokens.get(valueIndex);
        if (valueIndex == 0 || value.is("NULL")) {
            return;
        }
        if (value.is("CURRENT_TIMESTAMP") || tokens.matchesAt(valueIndex, "(", "NOW", "(")) {
            translateCurrentTime(tokens, valueIndex, column);
        } else if (value.is("(") && !isParenthesizedLiteral(tokens, valueIndex)) {
            rejectDefault(column, "is an expression");
        } else {
            translateLiteral(origin, output, column);
        }
    }

    private void translateCurrentTime(SqlTokens tokens, int valueIndex, PostgresColumn column) {
        int close = tokens.get(valueIndex + 3).is(")") ? valueIndex + 4 : valueIndex + 5;
        if (!tokens.get(valueIndex).is("(") || tokens.get(close).is(")")) {
            setDefault(column, "CURRENT_TIMESTAMP");
        } else {
            rejectDefault(column, "is an expression");
        }
    }

    /** MySQL takes the default of a TEXT, BLOB or JSON column only in parentheses, and prints its character set. */
    private static boolean isParenthesizedLiteral(SqlTokens tokens, int open) {
        int literal = tokens.get(open + 1).word().startsWith("_") ? open + 2 : open + 1;
        return tokens.get(literal).kind() == SqlToken.Kind.STRING
                && tokens.get(literal + 1).is(")");
    }

    /** The server supplies the value, because the text in its catalog loses characters outside the BMP. */
    private void translateLiteral(Column origin, OutputColumn output, PostgresColumn column) {
        PostgresColumnBinding binding = PostgresColumnBinding.of(tablePlan, output.type(), column);
        RowCodec format = new RowCodec(List.of(binding.from()), false);
        source.update("CREATE TEMPORARY TABLE " + PROBE_TABLE + " ENGINE = InnoDB SELECT " + origin.getQuotedName()
                + " FROM " + referenceTable.getQuotedName() + " LIMIT 0");
        source.update("INSERT INTO " + PROBE_TABLE + " VALUES ()");
        byte[] value = source.queryFirst(
                        "SELECT " + format.buildSelectList(unused -> output.sql()) + " FROM " + PROBE_TABLE
                                + " AS source",
                        format::read)
                .orElseThrow()
                .getValue(0);
        source.update("DROP TEMPORARY TABLE " + PROBE_TABLE);
        try {
            byte[] encoded = Objects.requireNonNull(binding.encode(value));
            setDefault(column, binding.buildCastSql(Identifiers.quoteLiteral(new String(encoded, UTF_8))));
        } catch (RowRejectedException e) {
            rejectDefault(column, "does not fit: " + e.getMessage());
        }
    }

    private void setDefault(PostgresColumn column, String expression) {
        statements.add(getSetDefaultSql(column, expression));
    }

    private String getSetDefaultSql(PostgresColumn column, String expression) {
        return "ALTER TABLE " + table + " ALTER " + column.getQuotedName() + " SET DEFAULT " + expression;
    }

    private void rejectDefault(PostgresColumn column, String reason) {
        issues.add(ValidationIssue.blocksMove(
                "The default of " + column.name() + " " + reason + ".",
                "Run with a PostgreSQL expression: " + getSetDefaultSql(column, "EXPRESSION")));
    }

    /** As in MySQL, the column is set when an update changes the row and leaves the column as it was. */
    private void addUpdateTrigger(PostgresColumn column) {
        String name = Identifiers.buildIndexName(TRIGGER_PREFIX, tablePlan.name() + "_" + column.name());
        String body =
                "BEGIN IF NEW *<> OLD AND NEW.%1$s IS NOT DISTINCT FROM OLD.%1$s THEN NEW.%1$s := CURRENT_TIMESTAMP; END IF; RETURN NEW; END"
                        .formatted(column.getQuotedName());
        statements.add("CREATE OR REPLACE FUNCTION " + url.qualifyTableName(name)
                + "() RETURNS trigger LANGUAGE plpgsql AS " + Identifiers.quoteLiteral(body));
        statements.add("CREATE OR REPLACE TRIGGER " + Identifiers.quote(name) + " BEFORE UPDATE ON " + table
                + " FOR EACH ROW WHEN (current_setting('application_name') !~ '^ringshift [0-9a-f-]{36} ')"
                + " EXECUTE FUNCTION " + url.qualifyTableName(name) + "()");
    }
}

package io.ringshift.query.schema;

import com.google.common.base.Ascii;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.LogicalNames;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.ShowStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import org.jspecify.annotations.Nullable;

/**
 * Turns a SHOW that lists databases, or the tables or triggers of the cluster's database, into the query on
 * {@code information_schema} by which MySQL answers it. Its LIKE or WHERE then applies to logical names.
 */
public final class ShowRewriter {
    private static final int MAX_LABEL_LENGTH = 255;
    private static final String TABLE_STATUS_COLUMNS = """
            TABLE_NAME AS Name, ENGINE AS Engine, VERSION AS Version, ROW_FORMAT AS Row_format, TABLE_ROWS AS `Rows`,
            AVG_ROW_LENGTH AS Avg_row_length, DATA_LENGTH AS Data_length, MAX_DATA_LENGTH AS Max_data_length,
            INDEX_LENGTH AS Index_length, DATA_FREE AS Data_free, AUTO_INCREMENT AS Auto_increment,
            CREATE_TIME AS Create_time, UPDATE_TIME AS Update_time, CHECK_TIME AS Check_time,
            TABLE_COLLATION AS Collation, CHECKSUM AS Checksum, CREATE_OPTIONS AS Create_options,
            TABLE_COMMENT AS Comment""";
    private static final String TRIGGER_COLUMNS = """
            TRIGGER_NAME AS `Trigger`, EVENT_MANIPULATION AS Event, EVENT_OBJECT_TABLE AS `Table`,
            ACTION_STATEMENT AS Statement, ACTION_TIMING AS Timing, CREATED AS Created, SQL_MODE AS sql_mode,
            DEFINER AS Definer, CHARACTER_SET_CLIENT AS character_set_client,
            COLLATION_CONNECTION AS collation_connection, DATABASE_COLLATION AS `Database Collation`""";

    private final BoundStatement statement;
    private final TokenizedStatement text;
    private final ShowStatement show;

    private ShowRewriter(BoundStatement statement, ShowStatement show) {
        this.statement = statement;
        this.text = statement.text();
        this.show = show;
    }

    /** Returns null if {@code statement} needs no rewriting here. {@code database} is the name of the cluster's. */
    public static @Nullable ShardStatement rewrite(
            BoundStatement statement, ShowStatement show, TableResolver tables, String database) {
        if (!tables.isHomeDatabase(show.findDatabase(statement.text()))) {
            return null;
        }
        ShowRewriter rewriter = new ShowRewriter(statement, show);
        LogicalNames names = tables.getLogicalNames();
        String inDatabase = names.buildIsClusterDatabaseSql("TABLE_SCHEMA");
        return switch (show.kind()) {
            case DATABASES ->
                rewriter.buildQuery(
                        "SCHEMA_NAME AS " + rewriter.buildLabel("Database"), "SCHEMATA", "TRUE", "SCHEMA_NAME", "");
            case TABLES ->
                rewriter.buildQuery(
                        "TABLE_NAME AS " + rewriter.buildLabel("Tables_in_" + database)
                                + (show.isFull() ? ", TABLE_TYPE AS Table_type" : ""),
                        "TABLES",
                        inDatabase,
                        "TABLE_NAME",
                        "");
            case TABLE_STATUS -> rewriter.buildQuery(TABLE_STATUS_COLUMNS, "TABLES", inDatabase, "TABLE_NAME", "");
            case TRIGGERS ->
                rewriter.buildQuery(
                        TRIGGER_COLUMNS,
                        "TRIGGERS",
                        names.buildIsClusterDatabaseSql("EVENT_OBJECT_SCHEMA"),
                        "EVENT_OBJECT_TABLE",
                        ", EVENT_MANIPULATION, ACTION_TIMING, ACTION_ORDER");
            case CREATE_TRIGGER -> rewriter.renameTrigger(names);
            default -> null;
        };
    }

    private @Nullable ShardStatement renameTrigger(LogicalNames names) {
        int index = show.filterIndex() - 1;
        LogicalNames.PhysicalTrigger trigger =
                names.findTrigger(text.getToken(index).text());
        return trigger == null
                ? null
                : new SqlRewriter(statement)
                        .replace(index, SqlQuoting.quote(trigger.name()))
                        .build();
    }

    /** MySQL appends the pattern of a LIKE to the label. */
    private String buildLabel(String label) {
        String pattern = text.getToken(show.filterIndex()).is("LIKE")
                        && statement.getValue(show.filterIndex() + 1) instanceof String value
                ? " (" + value + ")"
                : "";
        return SqlQuoting.quote(Ascii.truncate(label + pattern, MAX_LABEL_LENGTH, ""));
    }

    /** Returns null for a statement with a syntax error, which the server then reports. */
    private @Nullable ShardStatement buildQuery(
            String selectList, String view, String condition, String nameColumn, String furtherOrder) {
        int index = show.filterIndex();
        boolean isLike = text.getToken(index).is("LIKE")
                && text.size() == index + 2
                && text.getToken(index + 1).isValue();
        boolean isWhere = text.getToken(index).is("WHERE") && text.size() > index + 1;
        if (!isLike && !isWhere && index != text.size()) {
            return null;
        }
        // Unlike WHERE, HAVING can refer to the labels.
        String filter = isLike ? " AND " + nameColumn + " LIKE $1" : isWhere ? " HAVING ($1)" : "";
        return ShardStatement.fillTemplate(
                "SELECT $0 FROM information_schema." + view + " WHERE " + condition + filter + " ORDER BY " + nameColumn
                        + furtherOrder,
                ShardStatement.of(selectList),
                new SqlRewriter(statement).build(new Span(index + 1, text.size())));
    }
}

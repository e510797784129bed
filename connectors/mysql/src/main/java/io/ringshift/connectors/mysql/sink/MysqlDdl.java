package io.ringshift.connectors.mysql.sink;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import com.google.common.hash.Hashing;
import io.ringshift.admin.schema.ParsedCreateTable;
import io.ringshift.admin.schema.TableElement;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.connectors.mysql.transform.OutputColumn;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.ring.Shard;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Generates MySQL DDL for a table plan. Columns copied from the source keep their definitions, as do indexes and CHECK
 * constraints on such columns. Foreign keys, triggers and partitions are not copied.
 */
final class MysqlDdl {
    private final TargetTablePlan tablePlan;

    private final ParsedCreateTable source;
    private final String collation;
    private final Set<String> supportedCollations;

    /** {@code supportedCollations} are the collations that the target has. */
    MysqlDdl(TargetTablePlan tablePlan, MysqlEndpoint endpoint, Set<String> supportedCollations) {
        this.supportedCollations = supportedCollations;
        PhysicalTable referenceTable = tablePlan.getFirstInput().getReferenceTable();
        this.tablePlan = tablePlan;

        this.source = endpoint.call(
                referenceTable.server(), connection -> ParsedCreateTable.read(connection, referenceTable.table()));
        this.collation = endpoint.call(
                referenceTable.server(),
                connection -> connection
                        .queryString(
                                "SELECT table_collation FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
                                referenceTable.table())
                        .orElseThrow());
    }

    /**
     * Returns the CREATE TABLE statement. With {@code deferIndexes}, it omits the {@link #getDeferredIndexes}.
     *
     * @param existingCheckNames the names of the CHECK constraints in the target's database
     */
    String buildCreateSql(String table, boolean deferIndexes, List<String> existingCheckNames) {
        List<String> key = tablePlan.getKeyColumns();
        List<String> parts = new ArrayList<>(tablePlan.outputs().stream()
                .map(output -> SqlQuoting.quote(output.name()) + " "
                        + buildColumnDefinition(output, key.contains(output.name())))
                .toList());
        parts.add(buildPrimaryKeySql(key));
        tablePlan.outputs().stream()
                .filter(output -> isAutoIncrement(output) && !output.name().equals(key.get(0)))
                .forEach(output -> parts.add("KEY _ringshift_counter (" + SqlQuoting.quote(output.name()) + ")"));
        streamMappedElements(TableElement.Kind.UNIQUE_KEY)
                .filter(index -> !index.getName().equals("PRIMARY"))
                .forEach(index -> parts.add(index.sql()));

        streamMappedElements(TableElement.Kind.CHECK)
                .forEach(check -> parts.add(check.replaceTokens(
                                1, 1, SqlQuoting.quote(getCheckName(check.getName(), table, existingCheckNames)))
                        .sql()));
        getDeferredIndexes().stream().filter(index -> !deferIndexes).forEach(index -> parts.add(index.sql()));
        return "CREATE TABLE IF NOT EXISTS " + SqlQuoting.quote(table) + " (" + String.join(", ", parts)
                + ") ENGINE = InnoDB COLLATE = " + resolveCollation(collation, supportedCollations);
    }

    /**
     * The source's name, with two exceptions. One that the server generated follows the table's name, as it does in
     * RENAME TABLE. One that is taken gets a suffix, because it must be unique in its database.
     */
    private String getCheckName(String sourceName, String table, List<String> existingNames) {
        String generatedPrefix = tablePlan.getFirstInput().getReferenceTable().table() + "_chk_";
        String name = sourceName.startsWith(generatedPrefix)
                ? table + "_chk_" + sourceName.substring(generatedPrefix.length())
                : sourceName;
        if (name.length() <= Shard.MAX_NAME_LENGTH && existingNames.stream().noneMatch(name::equalsIgnoreCase)) {
            return name;
        }
        String suffix = "_"
                + Hashing.sha256()
                        .hashString(table + "." + name, UTF_8)
                        .toString()
                        .substring(0, 8);
        return Ascii.truncate(name, Shard.MAX_NAME_LENGTH - suffix.length(), "") + suffix;
    }

    /** Prefers the source's primary key clause, which includes the prefix lengths. */
    private String buildPrimaryKeySql(List<String> key) {
        return streamMappedElements(TableElement.Kind.UNIQUE_KEY)
                .filter(index -> index.getName().equals("PRIMARY")
                        && tablePlan.spec().primaryKey().isEmpty())
                .map(TableElement::sql)
                .findFirst()
                .orElse("PRIMARY KEY (" + SqlQuoting.quoteAll(key) + ")");
    }

    List<TableElement> getDeferredIndexes() {
        return Stream.concat(
                        streamMappedElements(TableElement.Kind.INDEX), streamMappedElements(TableElement.Kind.FULLTEXT))
                .toList();
    }

    static String buildTypeSql(Column column, Set<String> supportedCollations) {
        return column.collation().isEmpty()
                ? column.columnType()
                : column.columnType() + " COLLATE " + resolveCollation(column.collation(), supportedCollations);
    }

    /** A server that lacks a collation gets the binary one, under which no two keys become equal. */
    static String resolveCollation(String collation, Set<String> supportedCollations) {
        return Stream.of(collation, collation.replace("utf8mb3_", "utf8_"), collation.replace("utf8_", "utf8mb3_"))
                .filter(supportedCollations::contains)
                .findFirst()
                .orElse(collation.replaceFirst("_.*", "_bin"));
    }

    private static boolean isAutoIncrement(OutputColumn output) {
        return output.origin() != null && output.origin().autoIncrement();
    }

    private String buildColumnDefinition(OutputColumn output, boolean inKey) {
        Column origin = output.origin();
        TableElement original = origin == null || !output.isUnchangedColumn()
                ? null
                : source.getElements(TableElement.Kind.COLUMN).stream()
                        .filter(column -> column.getName().equals(origin.name()))
                        .findFirst()
                        .flatMap(this::mapColumnNames)
                        .orElse(null);
        if (original == null || (inKey && output.type().nullable())) {
            return buildTypeSql(output.type(), supportedCollations)
                    + (output.type().nullable() && !inKey ? " NULL" : " NOT NULL")
                    + (isAutoIncrement(output) ? " AUTO_INCREMENT" : "");
        }
        // Each version of MySQL has its own default collations, so the column's is spelled out.
        SqlTokens tokens = original.tokens();
        int next = tokens.get(2).is("(") ? tokens.indexOf(")") + 1 : 2;
        int typeEnd = tokens.get(next - 1).end();
        next += tokens.matchesAt(next, "CHARACTER", "SET") ? 3 : 0;
        next += tokens.get(next).is("COLLATE") ? 2 : 0;
        Column type = output.type();
        return original.sql().substring(tokens.get(1).start(), typeEnd)
                + buildTypeSql(type, supportedCollations)
                        .substring(type.columnType().length())
                + original.sql().substring(tokens.get(next - 1).end());
    }

    private Stream<TableElement> streamMappedElements(TableElement.Kind kind) {
        return source.getElements(kind).stream().flatMap(element -> mapColumnNames(element).stream());
    }

    /**
     * Rewrites the column references in {@code element} to the target's names; empty if a referenced column is not
     * mapped.
     */
    private Optional<TableElement> mapColumnNames(TableElement element) {
        TableElement result = element;
        for (int i = element.tokens().indexOf("(");
                i >= 0 && i < element.tokens().size();
                i++) {
            SqlToken token = element.tokens().get(i);
            if (token.kind() == SqlToken.Kind.NAME
                    && !element.tokens().get(i - 1).is("PARSER")) {
                Optional<OutputColumn> mappedOutput = tablePlan.findOutputByOrigin(token.getIdentifier());
                if (mappedOutput.isEmpty()) {
                    return Optional.empty();
                }
                result = result.replaceTokens(
                        i, i, SqlQuoting.quote(mappedOutput.get().name()));
            }
        }
        return Optional.of(result);
    }
}

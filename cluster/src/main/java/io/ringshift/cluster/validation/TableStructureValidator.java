package io.ringshift.cluster.validation;

import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TableDefinition;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Validates that a registered table is an InnoDB base table with a unique row identifier and supported column types.
 */
public final class TableStructureValidator {
    private TableStructureValidator() {}

    /** Returns an issue if {@code name} does not exist or is a view. */
    public static Optional<ValidationIssue> checkExists(ShardSchemaSnapshot catalog, String name) {
        String physical = catalog.shard().getPhysicalName(name);
        if (catalog.schema().find(physical).isPresent()) {
            return Optional.empty();
        }
        if (catalog.views().containsKey(physical)) {
            return Optional.of(
                    ValidationIssue.blocksAdd(physical + " is a view.", "Register the tables that it reads."));
        }
        return Optional.of(ValidationIssue.blocksAdd(
                "There is no table " + physical + " in the database " + catalog.getDatabaseName() + ".",
                catalog.schema().tables().keySet().stream()
                        .filter(physical::equalsIgnoreCase)
                        .map(other -> "The server spells it " + other + ".")
                        .findFirst()
                        .orElse("Check the name, or create the table.")));
    }

    public static List<ValidationIssue> check(TableDefinition table) {
        List<ValidationIssue> findings = new ArrayList<>();
        String alter = "ALTER TABLE " + SqlQuoting.quote(table.name());
        if (!table.engine().equalsIgnoreCase("InnoDB")) {
            findings.add(ValidationIssue.blocksAdd(
                    "The table " + table.name() + " uses the engine " + table.engine()
                            + ", and only InnoDB is safe to move.",
                    "Convert it: " + alter + " ENGINE = InnoDB"));
        }
        if (table.findIdentityIndex().isEmpty()) {
            findings.add(ValidationIssue.blocksAdd(
                    "The table " + table.name() + " has no primary key, and no unique key on NOT NULL columns that are"
                            + " neither generated nor a SET of over 53 members, so its rows cannot be uniquely"
                            + " identified.",
                    "Add one: " + alter + " ADD PRIMARY KEY (...)"));
        }
        table.columns().stream()
                .filter(column -> column.getTypeFamily() == ColumnTypeFamily.UNKNOWN)
                .forEach(column -> findings.add(ValidationIssue.blocksAdd(
                        "The column " + table.name() + "." + column.name() + " has the type " + column.dataType()
                                + ", which this release cannot move.",
                        "Change its type, or upgrade ringshift.")));
        return findings;
    }
}

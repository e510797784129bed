package io.ringshift.cluster.validation;

import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.AutoIncrementColumn;
import java.math.BigInteger;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Validates that an ID tag can generate the values of a sharded table's AUTO_INCREMENT column. */
public final class AutoIncrementValidator {
    private AutoIncrementValidator() {}

    static Optional<ValidationIssue> check(TableDefinition table) {
        return findColumn(table)
                .filter(column -> column.getTypeFamily() != ColumnTypeFamily.INTEGER)
                .map(column -> ValidationIssue.blocksAdd(
                        "The AUTO_INCREMENT column " + table.name() + "." + column.name() + " is not an integer.",
                        "Change its type to BIGINT."));
    }

    static @Nullable AutoIncrementColumn findAutoIncrementColumn(TableDefinition table) {
        return findColumn(table)
                .map(column -> new AutoIncrementColumn(
                        column.name(),
                        Math.max(1, table.nextAutoIncrement()),
                        ShardKeyValidator.getMaxValue(column)
                                .min(BigInteger.valueOf(Long.MAX_VALUE))
                                .longValue()))
                .orElse(null);
    }

    /** Whether {@code a} and {@code b} are equal except for their floor, which changes with every insert. */
    public static boolean equalsIgnoringFloor(@Nullable AutoIncrementColumn a, @Nullable AutoIncrementColumn b) {
        return (a == null || b == null)
                ? (a == null && b == null)
                : a.withFloor(0).equals(b.withFloor(0));
    }

    private static Optional<Column> findColumn(TableDefinition table) {
        return table.columns().stream().filter(Column::autoIncrement).findFirst();
    }
}

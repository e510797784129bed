package io.ringshift.cluster.validation;

import io.ringshift.mysql.Column;
import io.ringshift.mysql.ColumnTypeFamily;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.ShardKey;
import java.math.BigInteger;
import java.util.Optional;
import java.util.stream.Collectors;

/** Validates that a shard key is a non-generated integer, binary or text column. */
public final class ShardKeyValidator {
    private ShardKeyValidator() {}

    /** {@code isDerivedKey} is set for the key of a mirror or an index, which can have any collation. */
    static Optional<ValidationIssue> check(TableDefinition table, String name, boolean isDerivedKey) {
        Column column = table.findColumn(name).orElse(null);
        if (column == null) {
            return Optional.of(ValidationIssue.blocksAdd(
                    "The table " + table.name() + " has no column " + name + ".",
                    "Its columns are "
                            + table.columns().stream().map(Column::name).collect(Collectors.joining(", ")) + "."));
        }
        String subject = "The key column " + table.name() + "." + column.name();
        if (column.isGenerated()) {
            return Optional.of(ValidationIssue.blocksAdd(
                    subject + " is generated, so its value cannot be read from a statement.",
                    "Choose a column that the application writes."));
        }
        if (column.getTypeFamily() == ColumnTypeFamily.TEXT) {
            return isDerivedKey ? Optional.empty() : KeyCollationValidator.check(subject, column);
        }
        return column.getTypeFamily() == ColumnTypeFamily.INTEGER
                        || column.dataType().matches(".*(binary|blob)")
                ? Optional.empty()
                : Optional.of(ValidationIssue.blocksAdd(
                        subject + " has the type " + column.dataType() + ".",
                        "Choose an integer, binary or text column."));
    }

    /** Returns the shard key for {@code column}, which must have passed {@link #check}. */
    public static ShardKey toShardKey(Column column) {
        if (column.getTypeFamily() == ColumnTypeFamily.INTEGER) {
            BigInteger max = getMaxValue(column);
            return new ShardKey(column.name(), KeyType.INTEGER, column.isUnsigned() ? BigInteger.ZERO : max.not(), max);
        }
        BigInteger length = BigInteger.valueOf(column.maxLength());
        if (column.getTypeFamily() == ColumnTypeFamily.BYTES) {
            return new ShardKey(
                    column.name(),
                    KeyType.BINARY,
                    column.dataType().equals("binary") ? length : BigInteger.ZERO,
                    length);
        }
        if (!KeyCollationValidator.isBinary(column)) {
            return new ShardKey(column.name(), KeyType.FOLDED_TEXT, BigInteger.ZERO, length);
        }
        // The limit of a TEXT type counts bytes, so only this many characters are sure to fit.
        boolean inBytes = column.dataType().endsWith("text") && column.charset().startsWith("utf8");
        return new ShardKey(column.name(), KeyType.TEXT, BigInteger.ZERO, inBytes ? length.shiftRight(2) : length);
    }

    /** The highest value of an integer column. */
    static BigInteger getMaxValue(Column column) {
        int bits = switch (column.dataType()) {
            case "tinyint" -> 8;
            case "smallint" -> 16;
            case "mediumint" -> 24;
            case "int" -> 32;
            default -> 64;
        };
        return BigInteger.ONE.shiftLeft(column.isUnsigned() ? bits : bits - 1).subtract(BigInteger.ONE);
    }
}

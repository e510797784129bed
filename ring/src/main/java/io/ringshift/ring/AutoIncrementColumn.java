package io.ringshift.ring;

/**
 * The {@code AUTO_INCREMENT} column of a sharded table. Until the first cutover the home shard generates its values;
 * afterwards the driver does, from an ID sequence.
 *
 * @param floor the lowest value that the sequence may issue: above all values that the server generated
 * @param limit the highest value that the sequence may issue
 */
public record AutoIncrementColumn(String column, long floor, long limit) {
    public AutoIncrementColumn withFloor(long floor) {
        return new AutoIncrementColumn(column, floor, limit);
    }
}

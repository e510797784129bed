package io.ringshift.verify;

/**
 * A row that failed verification.
 *
 * @param key its identifying columns, such as {@code id=42}
 * @param shard the shard or sink in which the row is incorrect or missing
 */
public record RowDifference(String table, String key, Kind kind, String shard) {
    public static final int MAX_REPORTED = 100;

    /** The type of difference. */
    public enum Kind {
        /** The owner has the row and the copy does not. */
        MISSING,
        /** The copy has a row that the owner does not. */
        EXTRA,
        /** Both have it, with different values. */
        CHANGED,
        /** Its parent, by a foreign key, has another shard key. */
        PARENT_KEY,
        /** It is on a shard that does not own its slot. */
        MISPLACED,
        /** No query by key or by ID finds it: its shard key has no slot, or its slotted ID has another. */
        UNROUTABLE,
        /** Another shard has a row with the same {@code AUTO_INCREMENT} value. */
        DUPLICATE_ID;

        /** Returns the kind of a row that differs between a source and its copy. */
        public static Kind of(boolean isInSource, boolean isInCopy) {
            return !isInCopy ? MISSING : isInSource ? CHANGED : EXTRA;
        }
    }
}

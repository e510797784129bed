package io.ringshift.query.route;

import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Restricts a transaction to a single shard key, which is atomic under any slot assignment, unless it may write several. */
public final class SingleKeyEnforcer {

    private final MultiKeyPolicy multiKeyRejection;
    private @Nullable ShardKeyValue firstKey;
    private String firstTableName = "";
    private boolean suspended;
    private @Nullable Set<ShardKeyValue> allowedKeys;

    /** {@code multiKeyRejection} returns why several keys may not be written, with the remedy, or null if they may. */
    public SingleKeyEnforcer(MultiKeyPolicy multiKeyRejection) {
        this.multiKeyRejection = multiKeyRejection;
    }

    public boolean allowsMultipleKeys() {
        return allowedKeys == null && multiKeyRejection.findRejection() == null;
    }

    /** Throws if {@code writes} must not be passed to {@link #add}. */
    public void check(WrittenKeys writes) throws UnsupportedStatementException {
        if (allowedKeys != null) {
            if (writes.multipleKeys()
                    || writes.serverGeneratedKey()
                    || (writes.key() != null && !allowedKeys.contains(writes.key()))) {
                throw new UnsupportedStatementException(
                        "An outbox handler may write only under the shard key of its message, but this"
                                + " statement writes "
                                + writes.tableName()
                                + " under another key. Filter by the message's key with =, and send a"
                                + " separate message for each other key.");
            }
            return;
        }
        if (suspended) {
            return;
        }
        ShardKeyValue key = writes.key();
        boolean isSecondKey =
                firstKey != null && (writes.serverGeneratedKey() || (key != null && !key.equals(firstKey)));
        String rejection = writes.multipleKeys() || isSecondKey ? multiKeyRejection.findRejection() : null;
        if (rejection != null) {
            throw new UnsupportedStatementException(describeKeys(writes) + ". " + rejection);
        }
    }

    private String describeKeys(WrittenKeys writes) {
        if (writes.multipleKeys()) {
            return "The statement may write " + writes.tableName() + " under several shard keys";
        }
        boolean firstIsHome = ShardKeyValue.HOME.equals(firstKey);
        return firstIsHome || ShardKeyValue.HOME.equals(writes.key())
                ? "The transaction would write both the sharded table "
                        + (firstIsHome ? writes.tableName() : firstTableName) + " and "
                        + (firstIsHome ? firstTableName : writes.tableName()) + ", whose writes go to the home shard"
                : "The transaction has written " + firstTableName + ", and would write " + writes.tableName()
                        + " under another shard key";
    }

    /** Restricts writes to {@code keys}. For outbox handlers, whose transaction covers several keys of one shard. */
    public void restrictTo(Set<ShardKeyValue> keys) {
        allowedKeys = keys;
    }

    /**
     * Whether writes are restricted to given keys, in which case violations are also rejected before the first cutover.
     */
    boolean isRestricted() {
        return allowedKeys != null;
    }

    /** While suspended, writes count as no key. For temporary tables, which need no atomic commit. */
    public void setSuspended(boolean isSuspended) {
        suspended = isSuspended;
    }

    public void add(WrittenKeys writes) {
        if (firstKey == null && !suspended) {
            firstKey = writes.key();
            firstTableName = writes.tableName();
        }
    }

    /** Returns a copy for validating statements that may not be sent. */
    public SingleKeyEnforcer copy() {
        SingleKeyEnforcer copy = new SingleKeyEnforcer(multiKeyRejection);
        copy.firstKey = firstKey;
        copy.firstTableName = firstTableName;
        copy.allowedKeys = allowedKeys;
        return copy;
    }

    @FunctionalInterface
    public interface MultiKeyPolicy {
        /** Returns why a transaction may not write under a second shard key, or null if it may. */
        @Nullable
        String findRejection();
    }
}

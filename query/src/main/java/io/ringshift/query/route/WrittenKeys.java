package io.ringshift.query.route;

import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The shard keys that a statement writes.
 *
 * @param key the shard key, if there is exactly one and it is known
 * @param serverGeneratedKey whether the single key is an ID that the server has not generated yet
 * @param tableName the name of the written table, for error messages
 */
public record WrittenKeys(
        @Nullable ShardKeyValue key, boolean multipleKeys, boolean serverGeneratedKey, String tableName) {
    static final WrittenKeys NONE = new WrittenKeys(null, false, false);
    static final WrittenKeys MULTIPLE = new WrittenKeys(null, true, false);
    static final WrittenKeys SERVER_GENERATED = new WrittenKeys(null, false, true);
    static final WrittenKeys HOME = new WrittenKeys(ShardKeyValue.HOME, false, false);

    WrittenKeys(@Nullable ShardKeyValue key, boolean multipleKeys, boolean serverGeneratedKey) {
        this(key, multipleKeys, serverGeneratedKey, "");
    }

    WrittenKeys withTableName(String name) {
        return new WrittenKeys(key, multipleKeys, serverGeneratedKey, name);
    }

    /** For a statement whose {@link #serverGeneratedKey} key has become known. */
    public WrittenKeys withKey(ShardKeyValue generatedKey) {
        return new WrittenKeys(generatedKey, false, false, tableName);
    }

    static WrittenKeys of(Set<ShardKeyValue> keys) {
        return keys.size() > 1
                ? MULTIPLE
                : keys.isEmpty() ? NONE : new WrittenKeys(keys.iterator().next(), false, false);
    }
}

package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import java.util.List;
import java.util.Objects;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A registered table: sharded by {@code key}, or broadcast if that is null.
 *
 * @param uniquePerShard the unique indexes that the operator accepted as enforced within each shard only
 * @param layout its fixed sharding layout; null if it is sharded by slot
 * @param derivedTableSpec the source of its rows, if the outbox writes them
 * @param storedName its name on the shards, before any suffix; a topology sets it, to {@link Topology#getStoredName}
 */
public record TableRule(
        String name,
        @Nullable ShardKey key,
        @Nullable AutoIncrementColumn autoId,
        List<String> uniquePerShard,
        @Nullable FixedShardingLayout layout,
        @Nullable SlotEncodedIdColumn slotId,
        @Nullable DerivedTableSpec derivedTableSpec,
        String storedName) {
    /** The name prefix of ringshift's internal tables. */
    public static final String INTERNAL_PREFIX = "_ringshift_";

    public TableRule {
        uniquePerShard = List.copyOf(uniquePerShard);
    }

    public TableRule(
            String name,
            @Nullable ShardKey key,
            @Nullable AutoIncrementColumn autoId,
            List<String> uniquePerShard,
            @Nullable FixedShardingLayout layout,
            @Nullable SlotEncodedIdColumn slotId,
            @Nullable DerivedTableSpec derivedTableSpec) {
        this(name, key, autoId, uniquePerShard, layout, slotId, derivedTableSpec, name);
    }

    public TableRule(
            String name, @Nullable ShardKey key, @Nullable AutoIncrementColumn autoId, List<String> uniquePerShard) {
        this(name, key, autoId, uniquePerShard, null, null, null);
    }

    public static TableRule broadcast(String name) {
        return new TableRule(name, null, null, List.of());
    }

    public boolean isSharded() {
        return key != null;
    }

    /** Returns whether this is an internal table: an outbox table or a lookup index. */
    public boolean isInternal() {
        return name.startsWith(INTERNAL_PREFIX);
    }

    /** Whether it is a mirror or an index. */
    public boolean isDerived() {
        return derivedTableSpec != null && derivedTableSpec.kind() != DerivedTableSpec.Kind.BROADCAST;
    }

    public boolean isIndex() {
        return derivedTableSpec != null && derivedTableSpec.kind() == DerivedTableSpec.Kind.INDEX;
    }

    /** The key of a table that is known to be sharded. */
    public ShardKey requireShardKey() {
        return Objects.requireNonNull(key, name);
    }

    /** Returns the derived-table specification, which must be present. */
    public DerivedTableSpec requireDerivedTableSpec() {
        return Objects.requireNonNull(derivedTableSpec, name);
    }

    /** Whether its {@code AUTO_INCREMENT} column carries the slot. */
    public boolean generatesSlotIds() {
        return autoId != null && slotId != null && autoId.column().equalsIgnoreCase(slotId.column());
    }

    /** A MySQL condition that holds for a row whose {@link SlotEncodedIdColumn} names another slot than its key. */
    public String buildSlotMismatchSql(UnaryOperator<String> quote) {
        return slotId == null
                ? "FALSE"
                : slotId.buildSlotMismatchSql(
                        quote.apply(slotId.column()),
                        requireShardKey()
                                .type()
                                .buildSlotSql(quote.apply(requireShardKey().column())));
    }

    /**
     * The ID tag that fills its {@code AUTO_INCREMENT} column. It goes by the stored name, and so stays with the rows when
     * names are swapped. A name that a tag cannot have is hashed.
     */
    public String getIdTag() {
        String prefix = generatesSlotIds() ? "table.slot." : "table.";
        return prefix
                + (storedName.matches("[A-Za-z0-9_-]{1," + (64 - prefix.length()) + "}")
                        ? storedName
                        : "."
                                + Hashing.sha256()
                                        .hashString(storedName, UTF_8)
                                        .toString()
                                        .substring(0, 32));
    }

    /** Returns whether its stored name differs from its logical name. */
    public boolean isRenamed() {
        return !storedName.equals(name);
    }

    /** This rule for the table that applications call {@code name}, and the shards {@code storedName}. */
    public TableRule withNames(String name, String storedName) {
        return new TableRule(name, key, autoId, uniquePerShard, layout, slotId, derivedTableSpec, storedName);
    }

    public TableRule withAutoId(@Nullable AutoIncrementColumn autoId) {
        return new TableRule(name, key, autoId, uniquePerShard, layout, slotId, derivedTableSpec, storedName);
    }

    /** The same rule, if its IDs start no lower than {@code floor} already or the driver fills no column. */
    public TableRule withFloorAtLeast(long floor) {
        return autoId == null ? this : withAutoId(autoId.withFloor(Math.max(autoId.floor(), floor)));
    }

    public TableRule withLayout(FixedShardingLayout layout) {
        return new TableRule(name, key, autoId, uniquePerShard, layout, slotId, derivedTableSpec, storedName);
    }

    public TableRule withSlotId(@Nullable SlotEncodedIdColumn slotId) {
        return new TableRule(name, key, autoId, uniquePerShard, layout, slotId, derivedTableSpec, storedName);
    }

    public TableRule withDerivedTableSpec(@Nullable DerivedTableSpec derivedTableSpec) {
        return new TableRule(name, key, autoId, uniquePerShard, layout, slotId, derivedTableSpec, storedName);
    }
}

package io.ringshift.connectors.mysql.endpoint;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.collect.Iterables;
import io.ringshift.connectors.mysql.row.ValueNormalizer;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.math.BigInteger;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A logical table and the physical tables that store its rows.
 *
 * @param id stable as long as the table refers to the same rows
 * @param referenceTable the physical table that supplies the definition
 * @param shardingColumn the column whose value selects a row's physical table; null if each physical table has every row
 * @param placement the current row placement; call it inside {@link MysqlEndpoint#retryOnTopologyChange}
 * @param binlogTableName the physical table name on a server whose binlog contains the table's changes
 */
public record LogicalTable(
        String id,
        String name,
        PhysicalTable referenceTable,
        TableDefinition definition,
        @Nullable String shardingColumn,
        Supplier<Placement> placement,
        Function<Shard, Optional<String>> binlogTableName) {
    /**
     * A snapshot of the row placement.
     *
     * @param physicalTables the physical tables that together contain each row once
     * @param copies full copies of the table, which must also be written
     * @param tableResolver maps a sharding column value to its physical table; throws {@link RingshiftException} if there is
     *     none
     */
    public record Placement(
            List<PhysicalTable> physicalTables,
            List<PhysicalTable> copies,
            Function<byte[], PhysicalTable> tableResolver) {
        static Placement at(PhysicalTable physicalTable, List<PhysicalTable> copies) {
            return new Placement(List.of(physicalTable), copies, value -> physicalTable);
        }

        static Placement by(FixedShardingLayout layout, List<PhysicalTable> physicalTables) {
            return new Placement(physicalTables, List.of(), value -> {
                BigInteger key =
                        ValueNormalizer.parseNumber(new String(value, US_ASCII)).toBigInteger();
                String name = layout.findShard(key);
                if (name == null) {
                    throw RingshiftException.failed(
                            ErrorCode.ROW_REJECTED,
                            "The key " + key + " is negative, so it maps to no physical table.");
                }
                return physicalTables.get(layout.shards().indexOf(name));
            });
        }
    }

    public List<PhysicalTable> getPhysicalTables() {
        return placement.get().physicalTables();
    }

    /** Whether the key is unique across all physical tables, which holds if it includes the sharding column. */
    public boolean hasGloballyUniqueKey() {
        return shardingColumn == null
                || definition.findIdentityIndex().orElseThrow().covers(shardingColumn);
    }

    /** Returns every physical table, the reference table first, including those that own no rows. */
    public List<PhysicalTable> getAllPhysicalTables() {
        Placement currentPlacement = placement.get();
        Map<String, PhysicalTable> tablesByAddress = new LinkedHashMap<>();
        for (PhysicalTable table : Iterables.concat(
                List.of(referenceTable), currentPlacement.physicalTables(), currentPlacement.copies())) {
            tablesByAddress.putIfAbsent(table.toString(), new PhysicalTable(table.server(), table.table()));
        }
        return List.copyOf(tablesByAddress.values());
    }
}

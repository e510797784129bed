package io.ringshift.connectors.mysql.endpoint;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.admin.TopologyPublisher;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.replication.SourceSchemaChangedException;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RebalanceJob;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.TableRename;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The sharded cluster as a sync source or target, including during a rebalance. A sync job does not register as a
 * client, so it never delays a cutover. Reads are optimistic, and are retried if slot ownership changed. Writes hold a
 * shared lock on the shard's stored topology epoch, which a freeze must increment.
 */
public final class ClusterEndpoint implements MysqlEndpoint {
    private static final long RETRY_DELAY_MILLIS = 10;

    private final RingStore store;
    private final AdminConnectionPool adminPool;
    private final Map<String, Topology> shardTopologies = new ConcurrentHashMap<>();

    /** The topology that this thread routes rows with, inside {@link #retryOnTopologyChange}. */
    @SuppressWarnings("ThreadLocalUsage") // A job within the cluster reads one side inside its work on the other.
    private final ThreadLocal<@Nullable Topology> routing = new ThreadLocal<>();

    private volatile Topology latestTopology;
    private volatile boolean ownsFreeze;

    /** A write was routed with a topology that is older or newer than the one stored on its shard. */
    private static final class TopologyChangedException extends RuntimeException {
        private static final long serialVersionUID = 1L;
    }

    ClusterEndpoint(RingStore store, AdminConnectionPool adminPool) {
        this.store = store;
        this.adminPool = adminPool;
        this.latestTopology = store.read();
    }

    /**
     * Reads the latest topology, even if this process's ZooKeeper server lags. Synchronized so that the cached topology
     * never regresses.
     */
    public synchronized Topology readTopology() {
        store.call(zk -> {
            zk.sync().forPath(store.path("topology"));
            return true;
        });
        Topology read = store.read();
        latestTopology = read;
        return read;
    }

    public RingStore getStore() {
        return store;
    }

    /** Sets whether this job initiated the current freeze, in which case its own writes are allowed. */
    public void setOwnsFreeze(boolean ownsFreeze) {
        this.ownsFreeze = ownsFreeze;
    }

    @Override
    public AdminConnectionPool getAdminPool() {
        return adminPool;
    }

    @Override
    public List<Shard> getServers() {
        Topology topology = readTopology();
        RebalanceJob job = topology.getJob();
        Stream<Shard> joining = job == null || job.stage() != RebalanceJob.Stage.FOLLOWING
                ? Stream.of()
                : job.getShardNames().stream().map(topology::getShard);
        return Stream.concat(topology.getServingShards().stream(), joining)
                .distinct()
                .toList();
    }

    @Override
    public TableCatalog readCatalog() {
        Topology topology = readTopology();
        Map<String, DatabaseSchema> schemas = new ConcurrentHashMap<>();
        ParallelTasks.forEach(
                topology.getServingShards(),
                shard -> schemas.put(shard.name(), adminPool.call(shard, DatabaseSchema::read)));
        DatabaseSchema home =
                Objects.requireNonNull(schemas.get(topology.getHomeShard().name()));
        return pattern -> mayHaveRenamedTables(topology, latestTopology)
                ? readCatalog().find(pattern)
                : matchTableNames(topology, home.tables().keySet(), pattern)
                        .map(name -> buildLogicalTable(topology, name, home, schemas))
                        .toList();
    }

    /** A swap of names and a rename each raise both epochs. */
    private static boolean mayHaveRenamedTables(Topology earlier, Topology later) {
        return later.getLayoutEpoch() > earlier.getLayoutEpoch() && later.getSchemaEpoch() > earlier.getSchemaEpoch();
    }

    @Override
    public List<PhysicalTable> findPhysicalTables(List<String> patterns) {
        List<Shard> servers = getServers();
        Topology topology = latestTopology;
        List<String> homeTableNames = adminPool.call(topology.getHomeShard(), MysqlEndpoint::listTableNames);
        List<String> names = patterns.stream()
                .flatMap(pattern -> matchTableNames(topology, homeTableNames, pattern))
                .distinct()
                .toList();
        return ParallelTasks.map(servers, shard -> {
                    List<String> tables = adminPool.call(shard, MysqlEndpoint::listTableNames);
                    return names.stream()
                            .filter(name -> mayHoldTable(topology, shard, name))
                            .map(name -> findRule(topology, name) == null ? name : shard.getPhysicalName(name))
                            .filter(tables::contains)
                            .map(table -> new PhysicalTable(shard, table))
                            .toList();
                })
                .stream()
                .flatMap(List::stream)
                .toList();
    }

    /** A shard that is not serving yet is joining the ring. */
    private static boolean mayHoldTable(Topology topology, Shard shard, String name) {
        TableRule rule = findRule(topology, name);
        return rule == null
                ? shard.name().equals(topology.getHomeShard().name())
                : topology.getShardsForTable(rule).contains(shard)
                        || (rule.layout() == null && topology.getJob() != null);
    }

    @Override
    public Set<String> findTableIds(String pattern) {
        Topology topology = readTopology();
        return matchTableNames(
                        topology, adminPool.call(topology.getHomeShard(), MysqlEndpoint::listTableNames), pattern)
                .map(name -> buildTableId(topology, name))
                .collect(Collectors.toSet());
    }

    private static Stream<String> matchTableNames(
            Topology topology, Collection<String> homeTableNames, String pattern) {
        Set<String> parts = topology.getAllTables().stream()
                .flatMap(rule -> topology.getShards().stream()
                        .map(shard -> topology.getStoredName(rule.name()) + shard.suffix()))
                .collect(Collectors.toSet());
        return Stream.concat(
                        topology.getAllTables().stream()
                                .map(TableRule::name)
                                .filter(name -> homeTableNames.contains(topology.getStoredName(name)
                                        + topology.getHomeShard().suffix())),
                        homeTableNames.stream().filter(name -> !parts.contains(name)))
                .filter(MysqlEndpoint.compileTablePattern(pattern))
                .distinct()
                .sorted();
    }

    private static @Nullable TableRule findRule(Topology topology, String name) {
        return topology.findTable(name).or(() -> topology.findFixedTable(name)).orElse(null);
    }

    /**
     * The ID of an unsharded table includes the home shard's name: a home shard migration copies the table, and no
     * binlog identifies the copy as the same rows.
     */
    private static String buildTableId(Topology topology, String name) {
        TableRule rule = findRule(topology, name);
        return rule != null && rule.isSharded()
                ? topology.getStoredName(name)
                : topology.getHomeShard().name() + "/" + name;
    }

    private LogicalTable buildLogicalTable(
            Topology topology, String name, DatabaseSchema home, Map<String, DatabaseSchema> schemas) {
        TableRule rule = findRule(topology, name);
        ShardKey key = rule == null ? null : rule.key();
        FixedShardingLayout layout = rule == null ? null : rule.layout();
        String stored = topology.getStoredName(name);
        Function<Shard, String> physical = shard -> rule == null ? name : stored + shard.suffix();
        PhysicalTable referenceTable = new PhysicalTable(
                topology.getHomeShard(),
                rule == null ? name : topology.getHomeShard().getPhysicalName(name));
        Predicate<Shard> isBinlogSource = shard -> key == null
                ? shard.name().equals(topology.getHomeShard().name())
                : layout == null || layout.shards().contains(shard.name());
        List<TableDefinition> others = topology.getServingShards().stream()
                .filter(isBinlogSource)
                .flatMap(
                        shard -> Objects.requireNonNull(schemas.get(shard.name())).find(physical.apply(shard)).stream())
                .toList();
        return new LogicalTable(
                buildTableId(topology, name),
                name,
                referenceTable,
                intersectColumns(home.getTable(referenceTable.table()), others),
                key == null ? null : key.column(),
                () -> buildPlacement(getRoutingTopology(topology, name), rule, physical),
                shard -> Optional.of(physical.apply(shard)).filter(table -> isBinlogSource.test(shard)));
    }

    /** Restarts the job if the physical name that {@code table} had in {@code catalogTopology} may now be another's. */
    private Topology getRoutingTopology(Topology catalogTopology, String table) {
        Topology current = Objects.requireNonNullElse(routing.get(), latestTopology);
        TableRename rename = current.getPendingRename();
        if (mayHaveRenamedTables(catalogTopology, current)
                || (rename != null && rename.storedNames().containsKey(table))) {
            throw new SourceSchemaChangedException();
        }
        return current;
    }

    /** Keeps only the columns that exist on every shard, because a schema change may be in progress. */
    private static TableDefinition intersectColumns(TableDefinition home, List<TableDefinition> others) {
        return new TableDefinition(
                home.name(),
                home.engine(),
                home.columns().stream()
                        .filter(column -> others.stream()
                                .allMatch(
                                        other -> other.findColumn(column.name()).isPresent()))
                        .toList(),
                home.indexes(),
                others.stream().mapToLong(TableDefinition::estimatedRows).sum(),
                others.stream().mapToLong(TableDefinition::estimatedBytes).sum(),
                home.nextAutoIncrement());
    }

    private static LogicalTable.Placement buildPlacement(
            Topology topology, @Nullable TableRule rule, Function<Shard, String> physical) {
        Function<Shard, PhysicalTable> toPhysicalTable = shard -> new PhysicalTable(shard, physical.apply(shard));
        if (rule == null || !rule.isSharded()) {
            return LogicalTable.Placement.at(
                    toPhysicalTable.apply(topology.getHomeShard()),
                    rule == null
                            ? List.of()
                            : topology.getRingShards().stream()
                                    .skip(1)
                                    .map(toPhysicalTable)
                                    .toList());
        }
        FixedShardingLayout layout = rule.layout();
        if (layout != null) {
            return LogicalTable.Placement.by(
                    layout,
                    layout.shards().stream()
                            .map(topology::getShard)
                            .map(toPhysicalTable)
                            .toList());
        }
        ShardKey key = rule.requireShardKey();
        Map<String, PhysicalTable> physicalTables = new LinkedHashMap<>();
        topology.getOwners().stream()
                .sorted(Comparator.comparingInt(shard -> -shard.slots().size()))
                .forEach(shard -> physicalTables.put(
                        shard.name(), new PhysicalTable(shard, physical.apply(shard), key, shard.slots())));
        return new LogicalTable.Placement(List.copyOf(physicalTables.values()), List.of(), value -> {
            int slot = key.type() == KeyType.BINARY || key.type() == KeyType.INTEGER
                    ? SlotHash.of(value)
                    : key.type().slotOf(new String(value, UTF_8));
            return Objects.requireNonNull(
                    physicalTables.get(topology.getOwner(slot).name()));
        });
    }

    @Override
    public <T> T retryOnTopologyChange(Supplier<T> work) {
        Topology outer = routing.get();
        while (true) {
            Topology before = latestTopology;
            routing.set(before);
            try {
                T result = work.get();
                if (!hasLayoutChanged(before)) {
                    return result;
                }
            } catch (TopologyChangedException e) {
                TopologyPublisher publisher = new TopologyPublisher(store, adminPool);
                latestTopology = publisher.propagateToShards(ownsFreeze ? readTopology() : publisher.awaitUnfrozen());
                ParallelTasks.sleep(RETRY_DELAY_MILLIS);
            } catch (MysqlException e) {
                // A shard that no longer owns slots may have no tables, and a shard that failed over may have a new
                // address.
                if (!hasLayoutChanged(before) && latestTopology.getShards().equals(before.getShards())) {
                    throw e;
                }
            } finally {
                routing.set(outer);
            }
        }
    }

    private boolean hasLayoutChanged(Topology before) {
        return readTopology().getLayoutEpoch() != before.getLayoutEpoch();
    }

    @Override
    public Consumer<AdminConnection> getTopologyLock(Shard server) {
        long layout = Objects.requireNonNull(routing.get()).getLayoutEpoch();
        return connection -> {
            long epoch = connection.queryLong(
                    "SELECT epoch FROM " + ShardTopologyTable.TABLE + " WHERE shard = ? FOR SHARE", server.name());
            Topology shardTopology = shardTopologies.get(server.name());
            if (shardTopology == null || shardTopology.getEpoch() != epoch) {
                shardTopology = ShardTopologyTable.readTopology(connection, server.name());
                shardTopologies.put(server.name(), shardTopology);
            }
            if (shardTopology.getLayoutEpoch() != layout || (shardTopology.getFreeze() != null && !ownsFreeze)) {
                throw new TopologyChangedException();
            }
        };
    }
}

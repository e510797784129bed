package io.ringshift.bench;

import com.google.common.collect.Lists;
import io.ringshift.admin.shard.ShardAdmin;
import io.ringshift.admin.table.TableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.cluster.ShardTopologyTable;
import io.ringshift.migrator.CutoverOptions;
import io.ringshift.migrator.JobListener;
import io.ringshift.migrator.Progress;
import io.ringshift.migrator.Rebalancer;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.ParallelTasks;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotBalancedPlanner;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import io.ringshift.sandbox.EmbeddedZooKeeper;
import io.ringshift.sandbox.MysqlServer;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Benchmark environment: source and target MySQL servers, and ZooKeeper. The servers use MySQL's default binlog and
 * durability settings.
 */
final class BenchEnvironment implements AutoCloseable {
    static final String BUFFER_POOL = "--innodb-buffer-pool-size=2G";

    private final RebalanceLayout layout;
    private final List<String> options;
    private final Map<Integer, LatencyProxy> latencyProxies = new ConcurrentHashMap<>();
    private final boolean tls;
    private final List<BenchServer> servers;
    private final List<Optional<ProcessHandle>> processes;
    private final EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
    private List<SyntheticTable> tables = List.of();
    private int seed;
    private int clusterCount;
    private Duration roundTrip = Duration.ZERO;

    /** {@code extraOptions} override the default mysqld options. */
    BenchEnvironment(RebalanceLayout layout, boolean localInfile, boolean tls, String... extraOptions) {
        this.layout = layout;
        this.tls = tls;
        this.options = Stream.concat(
                        Stream.of(
                                BUFFER_POOL,
                                "--loose-innodb-redo-log-capacity=1G",
                                "--max-allowed-packet=256M",
                                // MySQL's default, which conda-forge's build changes to one that is cheaper to sort.
                                "--character-set-server=utf8mb4",
                                "--collation-server=utf8mb4_0900_ai_ci",
                                "--local-infile=" + (localInfile ? "ON" : "OFF"),
                                // Enforced on the server, so that all compared tools use the same transport.
                                tls ? "--require-secure-transport=ON" : "--tls-version="),
                        Stream.of(extraOptions))
                .toList();
        List<MysqlServer> started = MysqlServer.start(layout.weights.size(), options.toArray(String[]::new));
        this.servers = IntStream.range(0, started.size())
                .mapToObj(i -> BenchServer.create("s" + i, started.get(i)))
                .toList();
        this.processes = servers.stream().map(BenchServer::findProcess).toList();
    }

    /** One more server like the others, which the caller closes. */
    BenchServer startExtraServer(String name, String option) {
        return BenchServer.create(
                name,
                MysqlServer.start(
                        Stream.concat(options.stream(), Stream.of(option)).toArray(String[]::new)));
    }

    /** Adds {@code roundTrip} latency between ringshift and every server, for clusters created after this call. */
    void setNetworkLatency(Duration roundTrip) {
        latencyProxies.values().forEach(LatencyProxy::close);
        latencyProxies.clear();
        this.roundTrip = roundTrip;
    }

    /** Returns the loopback {@code address}, redirected through a latency proxy if a latency is set. */
    private String getProxiedAddress(String address) {
        return roundTrip.isZero()
                ? address
                : Pattern.compile("(?<=:)\\d+")
                        .matcher(address)
                        .replaceFirst(port -> ""
                                + latencyProxies
                                        .computeIfAbsent(
                                                Integer.valueOf(port.group()),
                                                serverPort -> new LatencyProxy(serverPort, roundTrip))
                                        .getPort());
    }

    List<BenchServer> getServers() {
        return servers;
    }

    BenchServer getSource() {
        return servers.get(0);
    }

    List<BenchServer> getSources() {
        return servers.subList(0, layout.sourceCount);
    }

    List<BenchServer> getTargets() {
        return servers.subList(layout.sourceCount, servers.size());
    }

    /** The slots that a server owns before the rebalance. */
    SlotSet getInitialSlots(BenchServer server) {
        return layout.getInitialSlots(servers.indexOf(server));
    }

    /** Reads the current slots of each shard. */
    Map<String, SlotSet> readSlotsByShard() {
        try (RingStore store = RingStore.connect(getZooKeeperAddress(), getClusterName())) {
            return store.read().getShards().stream().collect(Collectors.toMap(Shard::name, Shard::slots));
        }
    }

    List<SyntheticTable> getTables() {
        return tables;
    }

    boolean usesTls() {
        return tls;
    }

    String getZooKeeperAddress() {
        return getProxiedAddress(zooKeeper.connectString());
    }

    String getClusterName() {
        return "bench" + clusterCount;
    }

    String getDriverUrl() {
        return "jdbc:ringshift://" + getZooKeeperAddress() + "/" + getClusterName();
    }

    Map<String, String> getPasswords() {
        return Map.of(CredentialsProvider.DEFAULT_VARIABLE, getSource().mysql().password());
    }

    /** Makes these the only tables of the sources, each with the rows of its slots. */
    void populateSources(List<SyntheticTable> tables, int seed) {
        this.tables = tables;
        this.seed = seed;
        ParallelTasks.forEach(getSources(), this::repopulate);
    }

    /** Uses {@code tables} that another program has created. */
    void useExistingTables(List<SyntheticTable> tables) {
        this.tables = tables;
    }

    private void repopulate(BenchServer server) {
        server.resetDatabase();
        try (AdminConnection connection = server.open()) {
            connection.update("SET sql_log_bin = 0");
            Random seeds = new Random(seed);
            tables.stream()
                    .filter(table -> !getInitialSlots(server).isEmpty())
                    .forEach(table -> table.create(
                            connection, seeds, ExpectedTableContents.buildSlotPredicate(getInitialSlots(server))));
        }
    }

    /**
     * Resets the targets and creates a new cluster. Returns the slots that its next rebalance assigns to each target.
     */
    Map<String, SlotSet> resetCluster() {
        getTargets().forEach(this::repopulate);
        for (BenchServer source : getSources()) {
            source.connection()
                    .queryList("SHOW TABLES LIKE '\\_ringshift%'", row -> row.getString(1))
                    .forEach(table -> source.connection().update("DROP TABLE " + table));
        }
        clusterCount++;
        try (RingStore store = RingStore.connect(zooKeeper.connectString(), getClusterName());
                AdminConnectionPool adminPool = new AdminConnectionPool(new CredentialsProvider(getPasswords()))) {
            store.init();
            ShardAdmin shards = new ShardAdmin(store, adminPool);
            for (int i = 0; i < servers.size(); i++) {
                shards.add(Shard.of(
                        servers.get(i).name(),
                        getProxiedAddress(servers.get(i).mysql().url(BenchServer.DATABASE)),
                        layout.weights.get(i)));
            }
            TableAdmin tableAdmin = new TableAdmin(store, adminPool);
            tables.forEach(table -> tableAdmin.add(table.name(), table.key(), false, List.of("PRIMARY")));
            for (BenchServer owner : servers.subList(1, layout.ownerCount)) {
                // Its rows are there already.
                ShardTopologyTable.install(
                        owner.connection(),
                        owner.name(),
                        store.update(current -> current.next(draft ->
                                draft.apply(new SlotMove(getSource().name(), owner.name(), getInitialSlots(owner))))));
            }
            return SlotBalancedPlanner.plan(store.read().getShards()).stream()
                    .collect(Collectors.toMap(SlotMove::to, SlotMove::slots, SlotSet::plus));
        }
    }

    /** Spreads empty tables over all servers with a real rebalance, and returns the slots that each server then owns. */
    List<SlotSet> shardEmptyTables(List<SyntheticTable> tables) {
        populateSources(tables.stream().map(SyntheticTable::withNoRows).toList(), 0);
        return shardTables();
    }

    /** Spreads the source's tables over all servers with a rebalance, and returns the slots that each server then owns. */
    List<SlotSet> shardTables() {
        resetCluster();
        try (RingStore store = RingStore.connect(getZooKeeperAddress(), getClusterName())) {
            Rebalancer rebalancer =
                    new Rebalancer(store, new CredentialsProvider(getPasswords()), new NoOpJobListener());
            rebalancer.apply(rebalancer.createPlan(), false, CutoverOptions.DEFAULT);
            rebalancer.cleanup(true);
        }
        return Lists.transform(
                        servers,
                        server -> Objects.requireNonNull(readSlotsByShard().get(server.name())))
                .stream()
                .toList();
    }

    /** Measures {@code work}. The tool's CPU time is that of the child processes that it runs. */
    TimeUsage measureTime(Runnable work) {
        TimeUsage start = readClocks(TimeUsage.getExitedChildrenCpuSeconds());
        work.run();
        return readClocks(TimeUsage.getExitedChildrenCpuSeconds()).minus(start);
    }

    /** The clocks now, for a tool that has used {@code toolSeconds} of CPU. */
    TimeUsage readClocks(double toolSeconds) {
        return new TimeUsage(
                System.nanoTime() / 1e9,
                toolSeconds,
                processes.stream()
                        .limit(layout.sourceCount)
                        .mapToDouble(TimeUsage::getCpuSeconds)
                        .sum(),
                processes.stream()
                        .skip(layout.sourceCount)
                        .mapToDouble(TimeUsage::getCpuSeconds)
                        .sum());
    }

    /** Returns the number of XA PREPARE statements that all servers have run. */
    long countXaPrepares() {
        return servers.stream()
                .mapToLong(server -> server.connection()
                        .queryFirst("SHOW GLOBAL STATUS LIKE 'Com_xa_prepare'", row -> row.getLong(2))
                        .orElseThrow())
                .sum();
    }

    String describe() {
        return String.format(
                Locale.ROOT,
                "%d cores, Java %s, MySQL %s, TLS %s",
                Runtime.getRuntime().availableProcessors(),
                Runtime.version().feature(),
                getTargets()
                        .get(0)
                        .connection()
                        .queryString("SELECT CONCAT(@@version, ': log_bin=', @@log_bin, ' sync_binlog=', @@sync_binlog,"
                                + " ' innodb_flush_log_at_trx_commit=', @@innodb_flush_log_at_trx_commit,"
                                + " ' local_infile=', @@local_infile)")
                        .orElseThrow(),
                tls ? "on" : "off");
    }

    @Override
    public void close() {
        setNetworkLatency(Duration.ZERO);
        servers.forEach(BenchServer::close);
        zooKeeper.close();
    }

    static final class NoOpJobListener implements JobListener {
        @Override
        public void onProgress(Progress progress) {}

        @Override
        public void onNotice(String message) {}
    }
}

package io.ringshift.bench;

import com.google.common.io.Closer;
import com.google.common.util.concurrent.AtomicDouble;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotSet;
import io.ringshift.sandbox.MysqlServer;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/** Three shards with sysbench's table and the proxies in front of them. Runs sysbench, and verifies each run. */
final class ProxyHarness implements Closeable {
    private static final String TABLE = "sbtest1";

    /** The database on the first server that has all rows, for HAProxy. */
    private static final String UNSHARDED_DATABASE = "unsharded";

    /** Restores the defaults of MySQL 8.4 that the sandbox and the other benchmarks change. */
    private static final String[] MYSQL_DEFAULTS = {
        "--innodb-buffer-pool-size=128M",
        "--loose-innodb-redo-log-capacity=100M",
        "--max-allowed-packet=64M",
        "--max-connections=151"
    };

    enum SysbenchWorkload {
        POINT("oltp_point_select", "query"),
        READ_WRITE("oltp_read_write", "transaction");

        final String script;
        final String eventName;

        SysbenchWorkload(String script, String eventName) {
            this.script = script;
            this.eventName = eventName;
        }
    }

    enum Contender {
        RINGSHIFT("ringshift", true),
        HAPROXY("HAProxy, one server", false),
        SHARDINGSPHERE("ShardingSphere XA", true),
        SHARDINGSPHERE_LOCAL("ShardingSphere LOCAL, not atomic", false);

        final String title;
        final boolean usesXa;

        Contender(String title, boolean usesXa) {
            this.title = title;
            this.usesXa = usesXa;
        }
    }

    /** One run of sysbench, with the CPU time of the proxy's process after the clients have connected. */
    record Sample(Sysbench.Report report, double cpuSeconds, double compilerCpuSeconds) {
        /** Excludes the JIT compiler, which a process that has run for hours no longer needs. */
        double getCpuMicrosPerEvent() {
            return (cpuSeconds - compilerCpuSeconds) * 1e6 / report.getEventCount();
        }

        double getCompilerMicrosPerEvent() {
            return compilerCpuSeconds * 1e6 / report.getEventCount();
        }
    }

    private record Endpoint(ProxyProcess process, Sysbench client) {}

    private final BenchEnvironment environment;
    private final MysqlServer firstServer;
    private final int rowCount;
    private final Path tempDirectory;
    private final Closer closer = Closer.create();
    private final Map<Contender, Endpoint> endpoints = new EnumMap<>(Contender.class);
    private List<Long> expectedRowCounts = List.of();
    private boolean shardingSphereUsesXa = true;
    private int lastSeed;

    ProxyHarness(boolean tls, int rowCount, Path tempDirectory) {
        this.environment = new BenchEnvironment(RebalanceLayout.SPLIT, false, tls, MYSQL_DEFAULTS);
        this.firstServer = environment.getSource().mysql();
        this.rowCount = rowCount;
        this.tempDirectory = tempDirectory;
        closer.register(environment::close);
    }

    String describe() {
        return environment.describe();
    }

    /** Has sysbench create its table on one server, splits the table with a rebalance, and starts the proxies. */
    void start(Set<Contender> contenders, Optional<String> profileDirectory) throws IOException {
        environment.getSource().connection().update("CREATE DATABASE " + UNSHARDED_DATABASE);
        for (String database : List.of(BenchServer.DATABASE, UNSHARDED_DATABASE)) {
            createClient(firstServer.port(), database)
                    .run(List.of(SysbenchWorkload.READ_WRITE.script, "--table-size=" + rowCount, "prepare"));
        }
        environment.useExistingTables(List.of(new SyntheticTable(TABLE, "id", "", rowCount, "")));
        List<SlotSet> slotsByServer = environment.shardTables();
        expectedRowCounts = countRows();
        addEndpoint(
                Contender.RINGSHIFT,
                ProxyProcess.startRingshift(environment, profileDirectory, tempDirectory),
                BenchServer.DATABASE);
        if (contenders.contains(Contender.HAPROXY)) {
            addEndpoint(Contender.HAPROXY, ProxyProcess.startHaproxy(firstServer, tempDirectory), UNSHARDED_DATABASE);
        }
        if (contenders.contains(Contender.SHARDINGSPHERE) || contenders.contains(Contender.SHARDINGSPHERE_LOCAL)) {
            String classPath = ClassPaths.buildPeerClassPath("shardingsphere-proxy", tempDirectory);
            addEndpoint(
                    Contender.SHARDINGSPHERE,
                    ShardingSphereProxy.start(environment, classPath, slotsByServer, tempDirectory),
                    BenchServer.DATABASE);
            endpoints.put(Contender.SHARDINGSPHERE_LOCAL, endpoints.get(Contender.SHARDINGSPHERE));
        }
    }

    private void addEndpoint(Contender contender, ProxyProcess process, String database) throws IOException {
        closer.register(process);
        endpoints.put(contender, new Endpoint(process, createClient(process.getPort(), database)));
    }

    private Sysbench createClient(int port, String database) throws IOException {
        Sysbench client = new Sysbench(firstServer, port, database);
        return environment.usesTls()
                ? client.withTls(environment.getSource().getDataDirectory(), tempDirectory)
                : client;
    }

    Sample measure(Contender contender, SysbenchWorkload workload, int threadCount, int seconds) throws IOException {
        Endpoint endpoint = Objects.requireNonNull(endpoints.get(contender));
        ProxyProcess process = endpoint.process();
        if (endpoint.equals(endpoints.get(Contender.SHARDINGSPHERE)) && shardingSphereUsesXa != contender.usesXa) {
            shardingSphereUsesXa = contender.usesXa;
            ShardingSphereProxy.setAtomicCommits(process, firstServer, shardingSphereUsesXa);
            // The new mode has other connections to the shards, which must be open before the measurement.
            measure(contender, workload, threadCount, 1);
        }
        long initialPrepareCount = environment.countXaPrepares();
        AtomicDouble startCpuSeconds = new AtomicDouble(Double.NaN);
        AtomicDouble startCompilerSeconds = new AtomicDouble(Double.NaN);
        Sysbench.Report report = endpoint.client()
                .run(
                        List.of(
                                workload.script,
                                "--table-size=" + rowCount,
                                "--threads=" + threadCount,
                                "--time=" + seconds,
                                "--rand-type=uniform",
                                "--rand-seed=" + ++lastSeed,
                                "run"),
                        () -> {
                            startCpuSeconds.set(process.getCpuSeconds());
                            startCompilerSeconds.set(process.getCompilerCpuSeconds());
                        });
        Sample sample = new Sample(
                report,
                process.getCpuSeconds() - startCpuSeconds.get(),
                process.getCompilerCpuSeconds() - startCompilerSeconds.get());
        if (workload == SysbenchWorkload.READ_WRITE) {
            verifyCommitProtocol(contender, environment.countXaPrepares() - initialPrepareCount, report);
        }
        verifyRowCounts(contender);
        return sample;
    }

    /**
     * On average, eight of nine transactions write on several shards, and need an XA PREPARE to be atomic. The threshold
     * is lower, so that a short run does not fail by chance.
     */
    private static void verifyCommitProtocol(Contender contender, long prepareCount, Sysbench.Report report) {
        if (contender.usesXa ? prepareCount < (long) report.getEventCount() / 4 : prepareCount > 0) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED,
                    contender.title + " has sent XA PREPARE " + prepareCount + " times for "
                            + (long) report.getEventCount() + " transactions.");
        }
    }

    private void verifyRowCounts(Contender contender) {
        List<Long> rowCounts = countRows();
        if (!rowCounts.equals(expectedRowCounts)) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED,
                    "After a run through " + contender.title + ", the row counts of the shards and the unsharded table"
                            + " are " + rowCounts + "; expected " + expectedRowCounts + ".");
        }
    }

    /** Returns the row count of each shard, and then that of the unsharded table. */
    private List<Long> countRows() {
        List<Long> rowCounts = new ArrayList<>();
        for (BenchServer server : environment.getServers()) {
            rowCounts.add(server.connection().queryLong("SELECT COUNT(*) FROM " + TABLE));
        }
        rowCounts.add(environment
                .getSource()
                .connection()
                .queryLong("SELECT COUNT(*) FROM " + UNSHARDED_DATABASE + "." + TABLE));
        return rowCounts;
    }

    @Override
    public void close() throws IOException {
        closer.close();
    }
}

package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.migrator.sync.SyncService;
import io.ringshift.migrator.sync.SyncSpecParser;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Compares the GTID sets of stored offsets with the events that the server lists before their positions. */
@Tag("long")
class GtidOffsetTest {
    private static final Pattern GTID_EVENT = Pattern.compile("GTID_NEXT= '(.*)'");

    @Test
    void offsetsOfRebalanceAndSyncHaveExactlyTheAppliedTransactions() {
        try (MysqlServer server = MysqlServer.start("--gtid-mode=ON", "--enforce-gtid-consistency=ON");
                TestCluster cluster = new TestCluster(
                        shard -> shard == 0 ? server : SharedServers.mysql(shard),
                        SharedServers.zooKeeper().connectString(),
                        SharedServers.uniqueName("gtid"),
                        "CREATE TABLE t (k INT PRIMARY KEY)")) {
            cluster.shardBy("k", "t").addShardAndDrainFirst().applyAndHold();
            SyncService sync = new SyncService(
                    cluster.store,
                    new CredentialsProvider(Map.of(CredentialsProvider.DEFAULT_VARIABLE, server.password())),
                    new JobListener() {
                        @Override
                        public void onProgress(Progress progress) {}

                        @Override
                        public void onNotice(String message) {}
                    });
            sync.create(SyncSpecParser.parse(
                    "job.yaml",
                    "name: job\nfrom: " + server.url(cluster.database) + "\nto: "
                            + SharedServers.mysql(1).url(cluster.database + "_copy") + "\ntables:\n  - source: t"));
            String tag = TestCluster.readVersion(server).startsWith("8.0") ? "" : ":batch";

            // The first round takes its set from the server, and the second continues the stored one.
            for (int round = 1; round <= 2; round++) {
                cluster.execute(
                        0,
                        "SET gtid_next = 'fffe8081-7f00-01c0-9e33-c80aa9429562" + tag + ":"
                                + (round == 1 ? 7 : 5_000_000_000L) + "'",
                        "INSERT INTO t VALUES (" + round + ")");
                cluster.createRebalancer(progress -> {}, event -> {
                            if (event == WorkflowEvent.CAUGHT_UP) {
                                cluster.execute(0, "REPLACE INTO t SELECT MAX(k) + 10 FROM t");
                            }
                        })
                        .apply(cluster.createRebalancer().createPlan(), true, TestCluster.LONG_FREEZE_TIMEOUT);
                sync.catchUp("job");

                assertSetMatchesBinlog(
                        cluster,
                        BinlogOffset.fromJson(cluster.queryValue(1, "SELECT document FROM _ringshift_streams")));
                assertSetMatchesBinlog(
                        cluster,
                        BinlogOffset.from(Objects.requireNonNull(new SyncJobStore(cluster.store)
                                .read("job")
                                .getOffsets()
                                .get("source1"))));
            }
        }
    }

    private static void assertSetMatchesBinlog(TestCluster cluster, BinlogOffset offset) {
        String expected = cluster
                .query(0, "SHOW BINLOG EVENTS IN '" + offset.position().file() + "'")
                .stream()
                .filter(event ->
                        Long.parseLong(Splitter.on('|').splitToList(event).get(1))
                                < offset.position().offset())
                .map(GTID_EVENT::matcher)
                .filter(Matcher::find)
                .map(gtid -> gtid.group(1))
                .collect(Collectors.joining(","));
        assertThat(expected).contains("fffe8081");
        assertThat(offset.gtidSet()).isNotNull();
        assertThat(cluster.query(
                        0,
                        "SELECT GTID_SUBTRACT('%1$s', '%2$s'), GTID_SUBTRACT('%2$s', '%1$s')"
                                .formatted(offset.gtidSet(), expected)))
                .as("the GTIDs that only the offset has, and those that only the binlog has")
                .containsExactly("|");
    }
}

package io.ringshift.migrator;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.connectors.mysql.JobMetadataTables;
import io.ringshift.connectors.mysql.binlog.BinlogEvent;
import io.ringshift.connectors.mysql.binlog.BinlogEventHandler;
import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.connectors.mysql.binlog.BinlogStreamer;
import io.ringshift.connectors.mysql.binlog.SharedBinlog;
import io.ringshift.connectors.mysql.binlog.TableMapEvent;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.replication.StreamCoordinator;
import io.ringshift.ring.Shard;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A stream whose offset has no GTID set writes a marker to learn the set, which a read-only source rejects. */
@Tag("long")
class ReadOnlySourceTest {
    /** Streams the table {@code t}, and records the inserted keys and the last offset. */
    private static final class RecordingCoordinator extends StreamCoordinator<BinlogStreamer> {
        final List<String> insertedKeys = new CopyOnWriteArrayList<>();
        volatile BinlogOffset appliedOffset;

        RecordingCoordinator(AdminConnectionPool adminPool, Shard source, BinlogOffset start) {
            appliedOffset = start;
            List<Column> columns = adminPool
                    .call(source, session -> DatabaseSchema.readTable(session, "t"))
                    .columns();
            BinlogEventHandler handler = new BinlogEventHandler() {
                @Override
                public Set<String> getTables() {
                    return Set.of("t");
                }

                @Override
                public void handleRowEvent(String table, TableMapEvent map, BinlogEvent event, long connectionId) {
                    map.readRows(
                            event,
                            columns,
                            (before, after) -> insertedKeys.add(new String(
                                    Objects.requireNonNull(
                                            Objects.requireNonNull(after).getValue(0)),
                                    US_ASCII)));
                }

                @Override
                public long getPendingBytes() {
                    return 0;
                }

                @Override
                public void flush(BinlogOffset boundary) {
                    appliedOffset = boundary;
                }

                @Override
                public void close() {}
            };
            streams.put(source.name(), new BinlogStreamer(adminPool, source, start, handler, new SharedBinlog(1)));
        }
    }

    @Test
    void readOnlySourceWithGtidsIsStreamedWithoutGtidSet() {
        try (MysqlServer server = MysqlServer.start("--gtid-mode=ON", "--enforce-gtid-consistency=ON");
                TestCluster cluster = new TestCluster(
                        shard -> server,
                        SharedServers.zooKeeper().connectString(),
                        SharedServers.uniqueName("gtid"),
                        "CREATE TABLE t (k INT PRIMARY KEY)")) {
            Shard source = cluster.readTopology().getHomeShard();
            cluster.adminPool.run(source, JobMetadataTables::installMarkerTable);
            BinlogOffset start =
                    cluster.adminPool.call(source, session -> BinlogOffset.captureCurrent(session, source.name()));
            cluster.execute(0, "INSERT INTO t VALUES (1), (2)", "SET GLOBAL super_read_only = ON");

            try (RecordingCoordinator streams = new RecordingCoordinator(cluster.adminPool, source, start)) {
                streams.catchUp();
                assertThat(streams.insertedKeys).containsExactly("1", "2");
                assertThat(streams.appliedOffset.position()).isGreaterThan(start.position());
                assertThat(streams.appliedOffset.gtidSet()).isNull();
            }

            cluster.execute(0, "SET GLOBAL read_only = OFF");
            try (RecordingCoordinator streams = new RecordingCoordinator(cluster.adminPool, source, start)) {
                streams.catchUp();
                assertThat(streams.insertedKeys).containsExactly("1", "2");
                assertThat(streams.appliedOffset.gtidSet()).startsWith(start.serverUuid() + ":1-");
            }
        }
    }
}

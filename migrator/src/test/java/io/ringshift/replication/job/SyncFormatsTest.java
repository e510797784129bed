package io.ringshift.replication.job;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.jr.ob.JSON;
import io.ringshift.connectors.mysql.binlog.BinlogOffset;
import io.ringshift.connectors.mysql.pipeline.SchemaHistory;
import io.ringshift.ring.Topology;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Data stored by earlier releases is read without loss. The sample files must never change. */
class SyncFormatsTest {
    private static String readSample(String name) throws IOException {
        return Files.readString(Path.of("src/test/resources/formats/sync/1", name + ".json"));
    }

    private static void assertJsonEquals(String written, String sample) throws IOException {
        assertThat(JSON.std.anyFrom(written)).isEqualTo(JSON.std.anyFrom(sample));
    }

    @Test
    void readsStoredJob() throws IOException {
        SyncState job = SyncState.fromJson(readSample("job"));
        assertThat(job.getCurrentDirection().tables().get(0).sourceTableIds())
                .containsExactly("source1/orders_0", "source1/orders_1");
        assertThat(BinlogOffset.from(job.getOffsets().get("s0")).position().offset())
                .isEqualTo(4096);
        assertJsonEquals(job.toJson(), readSample("job"));
        assertThatThrownBy(() -> SyncState.fromJson(readSample("job").replaceFirst("\"format\": 1", "\"format\": 99")))
                .hasMessageContaining("Upgrade ringshift");
    }

    @Test
    void readsAJobThatExpectsARename() throws IOException {
        String stored = Files.readString(Path.of("src/test/resources/formats/sync/2/job.json"));
        SyncState job = SyncState.fromJson(stored);
        assertJsonEquals(job.toJson(), stored);

        job.reconcileWithTopology(Topology::initial);

        assertThat(job.isSwitched()).isTrue();
        assertThat(job.getCopyProgress()).containsOnlyKeys("orders>orders_v2");
    }

    @Test
    void readsJobsWithEveryTargetType() throws IOException {
        SyncState kafkaJob = readAndAssertRoundTrip("job-kafka");
        assertThat(kafkaJob.getSpec().to().kind()).isEqualTo(EndpointConfig.Kind.KAFKA);
        assertThat(kafkaJob.getSpec().to().configFile()).isEqualTo("/etc/ringshift/kafka.properties");

        SyncState postgresJob = readAndAssertRoundTrip("job-postgresql");
        assertThat(postgresJob.getSpec().to().kind()).isEqualTo(EndpointConfig.Kind.POSTGRESQL);
        assertThat(postgresJob.getCopyProgress()).containsEntry("source1/orders>orders", "x32303030");
        assertThat(postgresJob.hasDeferredIndexes("orders")).isTrue();

        SyncState twoWayJob = readAndAssertRoundTrip("job-two-way");
        assertThat(twoWayJob.getSpec().twoWay()).isTrue();
        assertThat(twoWayJob.getConflictCount()).isEqualTo(3);
    }

    @Test
    void readsJobWhoseCutoverHasReversedItsDirection() throws IOException {
        SyncState job = readAndAssertRoundTrip("job-reversed");

        assertThat(job.isDirectionReversed()).isTrue();
        assertThat(job.isTargetBlocked()).isTrue();
    }

    private static SyncState readAndAssertRoundTrip(String sampleName) throws IOException {
        SyncState job = SyncState.fromJson(readSample(sampleName));
        assertJsonEquals(job.toJson(), readSample(sampleName));
        return job;
    }

    @Test
    void readsStartOffsetOfNewShard() throws IOException {
        SourceOffset offset = SourceOffset.fromJson("The sample", readSample("join"));

        assertThat(offset.server().suffix()).isEqualTo("_2");
        assertThat(BinlogOffset.from(offset).position().offset()).isEqualTo(4096);
        assertJsonEquals(offset.toStartDocument().toJson(), readSample("join"));
    }

    @Test
    void readsStoredRunMode() throws IOException {
        assertThat(SyncState.fromJson(readSample("job")).getRunMode()).isEqualTo(RunMode.OPERATOR);
        for (String runMode : List.of("WORKERS", "NOBODY")) {
            String stored = readSample("job").replaceFirst("\\{", "{\"keeper\": \"" + runMode + "\",");
            assertJsonEquals(SyncState.fromJson(stored).toJson(), stored);
        }
    }

    @Test
    void readsStoredSchemaHistory() throws IOException {
        SchemaHistory history = SchemaHistory.fromJson(readSample("columns"));
        assertThat(history.tables().get("orders_1").get(0).isUnsigned()).isTrue();
        assertJsonEquals(history.toJson(), readSample("columns"));
    }
}

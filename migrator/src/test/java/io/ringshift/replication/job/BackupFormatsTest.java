package io.ringshift.replication.job;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.admin.recovery.ClusterExport;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Stored backups and exports of sync jobs open whole. The samples never change. */
class BackupFormatsTest {
    private static final Path SAMPLES = Path.of("src/test/resources/formats/sync");

    @Test
    void backupOpensWhole() throws IOException {
        String sample = Files.readString(SAMPLES.resolve("1/backup.json"));
        JobSnapshot snapshot = JobSnapshot.fromJson(sample);

        assertThat(snapshot.state().getCutoverCount()).isEqualTo(1);
        assertThat(snapshot.childNodes())
                .containsKey(
                        "columns-" + snapshot.state().getOffsets().get("s0").historyHash());
        assertThat(snapshot.getSortKey())
                .isEqualTo("0" + "0000000000000000001" + "0000001799000000000" + "0000000000000000012");
        assertThat(snapshot.toDocument().toPrettyJson()).isEqualTo(sample.strip());
    }

    @Test
    void exportHasVersionTwoOnlyWithSyncJobs() {
        ClusterExport export = ClusterExport.FILE.read(SAMPLES.resolve("2/export.json"));

        assertThat(JobSnapshot.fromJson(export.syncJobs().get(0).toJson()).nodeVersion())
                .isEqualTo(12);
        assertThat(ClusterExport.FILE.serialize(export)).containsPattern("^\\{\\s*\"format\" ?: 2");
        assertThat(ClusterExport.FILE.serialize(export.withSyncJobs(List.of())))
                .containsPattern("^\\{\\s*\"format\" ?: 1");
    }
}

package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRename;
import io.ringshift.ring.Topology;
import io.ringshift.ring.VersionedJson;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class PendingRenameFormatTest {
    @Test
    void topologyHasVersionFiveOnlyWhileARenameIsPending() throws IOException {
        String json = Files.readString(Path.of("src/test/resources/formats/5/topology-pending-rename.json"));
        Topology topology = Topology.fromJson(json);
        TableRename rename = topology.getPendingRename();
        Shard shard = topology.getShard("s1");

        assertThat(topology.toJson()).isEqualTo(VersionedJson.read("", json, 5, VersionedJson::toJson));
        assertThatThrownBy(() -> shard.getPhysicalName("orders")).hasMessageContaining("table align-names");
        assertThat(shard.resolveRename(rename, false).getPhysicalName("orders")).isEqualTo("orders_v2_1");
        assertThat(shard.resolveRename(rename, true).getPhysicalName("orders")).isEqualTo("orders_1");
        assertThat(topology.next(draft -> draft.completeRename(rename)).toJson())
                .startsWith("{\"format\":2,");
    }
}

package io.ringshift.mysql;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

class ConnectorVersionRangeTest {
    @Test
    void rangeIncludesItsBoundsAndTheirPatchReleases() {
        assertThat(List.of("9.0.0", "9.7.0", "26.7.0", "26.10.1")).allMatch(ConnectorVersion::isSupported);
        assertThat(List.of("8.4.0", "26.11.0", "27.1.0", "unknown")).noneMatch(ConnectorVersion::isSupported);
    }
}

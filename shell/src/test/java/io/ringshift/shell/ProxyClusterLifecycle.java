package io.ringshift.shell;

import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;

/** Gives each test class a {@link ProxyClusterFixture}, and resets it after each test. */
abstract class ProxyClusterLifecycle {
    static ProxyClusterFixture cluster;

    @BeforeAll
    static void startCluster(@TempDir Path directory) throws IOException {
        cluster = new ProxyClusterFixture(directory);
    }

    @AfterEach
    void stopProxies() {
        cluster.reset();
    }

    @AfterAll
    static void stopCluster() {
        cluster.close();
    }
}

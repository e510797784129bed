package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.MysqlServer;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A short slice by default. docs/testing.md has the command for the whole soak. */
class SoakTest {
    @Test
    void losesNothingInRandomMovesAndRollbacksUnderRandomFaults() throws Exception {
        long seed = Long.getLong("soak.seed", 1);
        int cutoverCount = Integer.getInteger("soak.moves", 5);
        Duration timeout = Duration.ofMinutes(Long.getLong("soak.minutes", 24 * 60));
        List<MysqlServer> servers = FaultInjectionFixture.startDedicatedServers(3);
        try (FaultInjectionFixture fixture = new FaultInjectionFixture(servers, seed)) {
            assertThat(new Soak(fixture, seed, System.out::println).run(cutoverCount, timeout))
                    .as("moves and rollbacks made in the time allowed")
                    .isEqualTo(cutoverCount);
        } finally {
            servers.forEach(MysqlServer::close);
        }
    }
}

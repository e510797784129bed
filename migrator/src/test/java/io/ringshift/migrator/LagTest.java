package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.io.ByteStreams;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import io.ringshift.sandbox.TcpRelay;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;

/** The lag that a rebalance reports is the age of the oldest commit that the target lacks. */
class LagTest {
    private static final Duration TIMEOUT = Duration.ofSeconds(60);
    private static final int BYTES_BEFORE_STALL = 1 << 20;

    private final MysqlServer source = SharedServers.mysql(0);
    private final String database = SharedServers.uniqueName("shop");
    private final CountDownLatch resume = new CountDownLatch(1);

    /** Stalls each connection that has carried a megabyte from the server, which only the binlog stream does. */
    private final class StallingFilter implements TcpRelay.Filter {
        @Override
        public void forwardRequests(InputStream client, OutputStream server) throws IOException {
            client.transferTo(server);
        }

        @Override
        public void forwardReplies(InputStream server, OutputStream client) throws IOException, InterruptedException {
            ByteStreams.limit(server, BYTES_BEFORE_STALL).transferTo(client);
            resume.await();
            server.transferTo(client);
        }
    }

    @Test
    void lagGrowsWhileALargeTransactionIsReadAndEndsWithIt() throws Exception {
        try (TcpRelay relay = new TcpRelay(source.port(), link -> new StallingFilter());
                TestCluster cluster = new TestCluster(
                        SharedServers::mysql,
                        url -> url.replace(":" + source.port(), ":" + relay.getPort()),
                        SharedServers.zooKeeper().connectString(),
                        database,
                        "CREATE TABLE t (k INT PRIMARY KEY, body TEXT)")) {
            cluster.shardBy("k", "t").addShardAndDrainFirst();
            AtomicReference<Duration> lag = new AtomicReference<>(Duration.ZERO);
            AtomicReference<Long> insertStartNanos = new AtomicReference<>();
            Rebalancer rebalancer = cluster.createRebalancer(progress -> lag.set(progress.lag()), milestone -> {
                if (milestone == WorkflowEvent.INDEXED) {
                    insertStartNanos.set(System.nanoTime());
                    cluster.execute(
                            0,
                            "INSERT INTO t WITH RECURSIVE n AS (SELECT 1 AS k UNION ALL SELECT k + 1 FROM n WHERE k < 400)"
                                    + " SELECT k, REPEAT('x', 5000) FROM n");
                } else if (milestone == WorkflowEvent.CAUGHT_UP) {
                    await().atMost(TIMEOUT).until(() -> lag.get().isZero());
                }
            });
            CompletableFuture<?> job = CompletableFuture.runAsync(
                    () -> rebalancer.apply(rebalancer.createPlan(), true, TestCluster.LONG_FREEZE_TIMEOUT),
                    task -> new Thread(task).start());
            try {
                await().atMost(TIMEOUT).until(() -> insertStartNanos.get() != null);
                await().atMost(Duration.ofSeconds(20))
                        .untilAsserted(() -> assertThat(lag.get()).isGreaterThan(Duration.ofSeconds(3)));
                assertThat(lag.get()).isLessThan(Duration.ofNanos(System.nanoTime() - insertStartNanos.get()));
            } finally {
                resume.countDown();
            }
            job.get();
            assertThat(cluster.queryValue(1, "SELECT COUNT(*) FROM t")).isEqualTo("400");
        }
    }
}

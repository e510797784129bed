package io.ringshift.migrator.sync;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.net.HostAndPort;
import io.ringshift.migrator.RunnerStatus;
import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.replication.job.SyncJobStore;
import io.ringshift.replication.job.SyncOwnership;
import io.ringshift.ring.RingStore;
import io.ringshift.sandbox.TcpRelay;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A process whose ZooKeeper session is still alive must not remain registered as the runner of a stopped job. */
class LostRepliesTest {
    private final AtomicBoolean armed = new AtomicBoolean();
    private final SyncFixture fixture = new SyncFixture();
    private final Db from = fixture.createDatabase("from", "CREATE TABLE t (id INT PRIMARY KEY)");
    private final Db to = fixture.createDatabase("to");

    @BeforeEach
    void createJob() {
        fixture.createJob(from.getUrl(), to.getUrl(), "- source: t");
    }

    @AfterEach
    void close() {
        fixture.close();
    }

    @Test
    void continuousSyncSurvivesLostAcquisitionReply() throws Exception {
        try (TcpRelay relay = new TcpRelay(
                        HostAndPort.fromString(fixture.store.address()).getPort(), link -> new ReplyDropper());
                RingStore store = RingStore.connect(relay.getAddress(), fixture.name);
                SyncFixture.BackgroundJob job = new SyncFixture.BackgroundJob(
                        () -> new SyncService(store, fixture.passwords, fixture.listener).run("job"))) {
            job.waitUntil(() -> assertThat(fixture.notices).anyMatch(notice -> notice.startsWith("Caught up")));
            armed.set(true);
            fixture.catchUp();
            job.waitUntil(() -> assertThat(armed).isFalse());

            from.executeSql("INSERT INTO t VALUES (1)");

            job.waitUntil(() -> assertThat(to.queryRows("TABLE t")).containsExactly("1"));
        }
    }

    @Test
    void runnerDeregistersWhenFinalStateCannotBeStored() {
        SyncOwnership ownership = new SyncJobStore(fixture.store)
                .acquire("job", RunnerStatus.createInitial().toJson(), state -> {});
        ownership.getState().setLastError("x".repeat(1_000_000));

        assertThatThrownBy(ownership::release).hasMessageContaining("the limit is");

        assertThat(fixture.createSyncService().getStatus("job").runner()).isNull();
    }

    /** While {@code armed}, forwards the next request that takes a job, and closes the connection at the reply. */
    private final class ReplyDropper implements TcpRelay.Filter {
        private volatile boolean dropsReply;

        @Override
        public void forwardRequests(InputStream client, OutputStream server) throws IOException {
            byte[] buffer = new byte[1 << 16];
            for (int length; (length = client.read(buffer)) >= 0; ) {
                String request = new String(buffer, 0, length, ISO_8859_1);
                if (request.contains("/runner-") && request.contains("\"fence\"") && armed.getAndSet(false)) {
                    dropsReply = true;
                }
                server.write(buffer, 0, length);
            }
        }

        @Override
        public void forwardReplies(InputStream server, OutputStream client) throws IOException {
            byte[] buffer = new byte[1 << 16];
            for (int length; (length = server.read(buffer)) >= 0 && !dropsReply; ) {
                client.write(buffer, 0, length);
            }
        }
    }
}

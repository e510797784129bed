package io.ringshift.connectors.mysql.throttle;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.ErrorCodes;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.ServerFlavor;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.VersionedJson;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A replica whose lag slows jobs down. As with a shard, only the source of its password is stored. */
public record MonitoredReplica(
        String url, @Nullable String passwordEnv, @Nullable String passwordFile) {
    public MonitoredReplica {
        // Rejects a URL that contains a password.
        MysqlUrl.parse(url);
    }

    public String getAddress() {
        return MysqlUrl.parse(url).getAddress();
    }

    AdminConnection openConnection(AdminConnectionPool adminPool) {
        Shard account = new Shard("replica", url, 0, "", passwordEnv, passwordFile, SlotSet.NONE);
        return AdminConnection.open(
                "Replica " + getAddress(), MysqlUrl.parse(url).withoutDatabase(), adminPool.getCredentials(account));
    }

    /** The lag of each source that the server replicates from; empty for one whose replication has stopped. */
    static List<Optional<Duration>> readLags(AdminConnection session) {
        ServerFlavor flavor = session.getFlavor();
        return session.queryList(
                "SHOW " + flavor.getReplicaKeyword() + " STATUS",
                row -> Optional.ofNullable(row.getString(flavor.getReplicaLagColumn()))
                        .map(seconds -> Duration.ofSeconds(Long.parseLong(seconds))));
    }

    /** Rejects a server whose lag cannot be read, since it would throttle every job. */
    void requireReadable(AdminConnectionPool adminPool) {
        try (AdminConnection session = openConnection(adminPool)) {
            if (readLags(session).isEmpty()) {
                throw RingshiftException.refused(
                        ErrorCode.INVALID_ARGUMENT, "The server " + getAddress() + " is not a replica. Check the URL.");
            }
        } catch (MysqlException e) {
            throw RingshiftException.refused(ErrorCodes.of(e), e.getMessage());
        }
    }

    VersionedJson toDocument() {
        return new VersionedJson()
                .put("url", url)
                .put("passwordEnv", passwordEnv)
                .put("passwordFile", passwordFile);
    }

    static MonitoredReplica from(VersionedJson replica) {
        return new MonitoredReplica(
                replica.getString("url"),
                replica.getOptionalString("passwordEnv"),
                replica.getOptionalString("passwordFile"));
    }
}

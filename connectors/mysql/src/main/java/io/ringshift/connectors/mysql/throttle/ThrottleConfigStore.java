package io.ringshift.connectors.mysql.throttle;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.ring.RingStore;
import java.util.Optional;
import java.util.function.UnaryOperator;

/** Stores the cluster's {@link ThrottleConfig} in the znode {@code throttle}. They persist across jobs. */
public record ThrottleConfigStore(RingStore store) {
    private static final String NODE = "throttle";

    public ThrottleConfig read() {
        return parse(store.readText(zk -> zk.getData().forPath(store.path(NODE))));
    }

    /** Applies {@code change} to the newest limits, and returns the result. A running job obeys within seconds. */
    public ThrottleConfig update(AdminConnectionPool adminPool, UnaryOperator<ThrottleConfig> change) {
        // Fails if there is no such cluster.
        store.read();
        return parse(store.updateText(store.path(NODE), stored -> {
            ThrottleConfig current = parse(stored);
            ThrottleConfig next = change.apply(current);
            next.replicas().stream()
                    .filter(replica -> !current.replicas().contains(replica))
                    .forEach(replica -> replica.requireReadable(adminPool));
            return next.equals(current) ? stored : Optional.of(next.toJson());
        }));
    }

    private static ThrottleConfig parse(Optional<String> json) {
        return json.map(ThrottleConfig::fromJson).orElse(ThrottleConfig.DEFAULT);
    }
}

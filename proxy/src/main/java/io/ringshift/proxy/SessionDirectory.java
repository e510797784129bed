package io.ringshift.proxy;

import java.security.SecureRandom;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/** The open connections, by the IDs that clients see. */
final class SessionDirectory {
    private final Map<Integer, ClientConnection> connections = new ConcurrentHashMap<>();
    private final SecureRandom random = new SecureRandom();

    /**
     * Adds the connection that {@code factory} creates for a free ID. IDs are random, because a client sends {@code KILL} on
     * a new connection, which a load balancer may give to another proxy. Only one thread may call this.
     */
    ClientConnection add(IntFunction<ClientConnection> factory) {
        int id;
        do {
            id = random.nextInt(1, Integer.MAX_VALUE);
        } while (connections.containsKey(id));
        ClientConnection connection = factory.apply(id);
        connections.put(id, connection);
        return connection;
    }

    void remove(ClientConnection connection) {
        connections.remove(connection.getId());
    }

    @Nullable
    ClientConnection find(long id) {
        return id == (int) id ? connections.get((int) id) : null;
    }

    Collection<ClientConnection> list() {
        return connections.values();
    }
}

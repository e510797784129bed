package io.ringshift.proxy;

import java.util.EnumMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.LongAdder;

/** The events that a proxy has counted since it started. */
public final class ProxyCounters {
    final long startNanos = System.nanoTime();

    private final Map<Event, LongAdder> counts = new EnumMap<>(Event.class);

    public enum Event {
        LOGIN_ACCEPTED,
        /** The password, the account's host, its limit or the database was the cause. */
        LOGIN_DENIED,
        /** The client has not finished the handshake in time. */
        LOGIN_TIMED_OUT,
        /** The proxy had its maximum number of connections. */
        CONNECTION_REFUSED,
        STATEMENT
    }

    ProxyCounters() {
        for (Event event : Event.values()) {
            counts.put(event, new LongAdder());
        }
    }

    void increment(Event event) {
        Objects.requireNonNull(counts.get(event)).increment();
    }

    public long getCount(Event event) {
        return Objects.requireNonNull(counts.get(event)).sum();
    }
}

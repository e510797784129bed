package io.ringshift.worker;

import io.prometheus.metrics.core.datapoints.CounterDataPoint;
import io.prometheus.metrics.core.metrics.Counter;
import io.ringshift.admin.id.GenericIdGenerator;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.IdType;
import io.ringshift.worker.http.HttpReply;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.jspecify.annotations.Nullable;

/** Answers the requests for the IDs of one sequence, with or without blocking. */
final class IdGeneratorAdapter implements AutoCloseable {
    private final String tag;
    private final IdType type;
    private final GenericIdGenerator generator;
    private final CounterDataPoint issuedCounter;

    /**
     * Blocking calls take the read lock. A non-blocking call takes the write lock, so that no other thread consumes the
     * IDs that it found available.
     */
    private final ReadWriteLock generationLock = new ReentrantReadWriteLock();

    IdGeneratorAdapter(IdTags tags, String tag, IdType type, Counter issuedCounters) {
        this.tag = tag;
        this.type = type;
        this.generator = GenericIdGenerator.open(tags, tag, type, null);
        this.issuedCounter = issuedCounters.labelValues(tag);
    }

    IdType getType() {
        return type;
    }

    /** Waits for ZooKeeper if it has to. */
    HttpReply generateIds(IdRequest request) {
        generationLock.readLock().lock();
        try {
            return buildReply(request);
        } finally {
            generationLock.readLock().unlock();
        }
    }

    /** Returns null, and consumes no IDs, if generating them would block. */
    @Nullable
    HttpReply tryGenerateIds(IdRequest request) {
        if (!generationLock.writeLock().tryLock()) {
            return null;
        }
        try {
            return generator.isReady().test(request.count()) ? buildReply(request) : null;
        } finally {
            generationLock.writeLock().unlock();
        }
    }

    /** The IDs are strings, since many readers of JSON round a number above 2^53. A tag's name needs no escaping. */
    private HttpReply buildReply(IdRequest request) {
        StringBuilder json =
                new StringBuilder(128).append("{\"tag\":\"").append(tag).append("\",\"ids\":[");
        for (int i = 0; i < request.count(); i++) {
            generator.appender().append(json.append(i == 0 ? "\"" : ",\""), request.slot(), request.business());
            json.append('"');
        }
        issuedCounter.inc(request.count());
        return HttpReply.json(200, json.append("]}").toString());
    }

    @Override
    public void close() {
        generator.close();
    }
}

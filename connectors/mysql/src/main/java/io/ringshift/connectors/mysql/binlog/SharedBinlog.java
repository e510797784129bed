package io.ringshift.connectors.mysql.binlog;

import io.ringshift.replication.EventQueue;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One binlog connection for the streamers of all shards on a server. The slowest streamer limits the read rate, so one
 * must not wait for another that shares its connection.
 */
public final class SharedBinlog {
    private final int streamerCount;
    private final List<BinlogReader.Subscription> subscriptions = new ArrayList<>();
    private @Nullable BinlogReader reader;

    public SharedBinlog(int streamerCount) {
        this.streamerCount = streamerCount;
    }

    /** Adds a streamer's queue. The last streamer's {@code readerFactory} starts the stream for all. */
    synchronized void subscribe(
            BinlogReader.Subscription subscription,
            Function<List<BinlogReader.Subscription>, BinlogReader> readerFactory) {
        subscriptions.add(subscription);
        if (subscriptions.size() == streamerCount) {
            reader = readerFactory.apply(List.copyOf(subscriptions));
        }
    }

    /** Closes {@code queue}, and the connection once every queue is closed. */
    synchronized void unsubscribe(EventQueue<BinlogEvent> queue) {
        queue.close();
        if (reader != null && subscriptions.stream().allMatch(subscription -> subscription.events.isClosed())) {
            reader.close();
        }
    }
}

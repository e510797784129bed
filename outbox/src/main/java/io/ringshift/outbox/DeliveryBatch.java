package io.ringshift.outbox;

import com.google.common.base.Throwables;
import com.google.common.collect.Lists;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.Topology;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The delivery outcomes of one batch of messages. */
final class DeliveryBatch {
    private static final Logger LOG = LoggerFactory.getLogger(DeliveryBatch.class);
    private static final Duration OUTAGE_RETRY_DELAY = Duration.ofSeconds(1);
    private static final int LOCK_WAIT_TIMEOUT = 1205;

    final List<OutboxRecord> delivered = new ArrayList<>();
    final List<OutboxTable.FailedDelivery> failures = new ArrayList<>();

    /** Set if the destination has passed the batch to {@link OutboxTable#claim}. */
    @Nullable
    String claim;

    private final String destination;
    private final boolean preservesOrder;
    private final RetryPolicy retryPolicy;
    private final Map<String, Outage> outages;
    private final int messagesPerTransaction;
    private final Set<Long> failedStreams = new HashSet<>();

    /** A failed shard is skipped for longer than its failure took, so that the other shards get most of the time. */
    record Outage(long untilNanos, RuntimeException cause) {}

    /** {@code outages} is keyed by shard, and outlives the batch. */
    DeliveryBatch(
            String destination,
            boolean preservesOrder,
            RetryPolicy retryPolicy,
            Map<String, Outage> outages,
            int messagesPerTransaction) {
        this.destination = destination;
        this.preservesOrder = preservesOrder;
        this.retryPolicy = retryPolicy;
        this.outages = outages;
        this.messagesPerTransaction = messagesPerTransaction;
    }

    /** Returns false if {@code message} must wait for an earlier message of its stream that has just failed. */
    boolean canAttempt(OutboxRecord message) {
        return !preservesOrder || !failedStreams.contains(message.stream());
    }

    void recordFailure(OutboxRecord message, RuntimeException error) {
        if (canAttempt(message)) {
            failedStreams.add(message.stream());
            boolean countsAsAttempt = error instanceof MessageSink.MessageRejectedException
                    && Throwables.getCausalChain(error).stream().noneMatch(DeliveryBatch::isOutage);
            int attempts = message.attempts() + (countsAsAttempt ? 1 : 0);
            Duration delay = countsAsAttempt ? retryPolicy.getDelayAfter(attempts) : OUTAGE_RETRY_DELAY;
            if (delay == null) {
                LOG.warn(
                        "Message {} to {} has exhausted its attempts and is now a dead letter",
                        message.id(),
                        destination,
                        error.getCause());
            }
            failures.add(new OutboxTable.FailedDelivery(message, attempts, delay, String.valueOf(error.getMessage())));
        }
    }

    /**
     * Attempts {@code messages} in groups by shard. {@code transaction} delivers all messages of its argument, or
     * throws.
     */
    void attemptByShard(Topology topology, List<OutboxRecord> messages, Consumer<List<OutboxRecord>> transaction) {
        Map<String, List<OutboxRecord>> groups = messages.stream()
                .collect(Collectors.groupingBy(message -> message.to().slot() < 0
                        ? ""
                        : topology.getOwner(message.to().slot()).name()));
        groups.forEach((shard, group) -> {
            int chunkSize = group.stream().allMatch(message -> message.attempts() == 0) ? messagesPerTransaction : 1;
            Lists.partition(group, chunkSize).forEach(chunk -> attemptWithBisection(shard, chunk, transaction));
        });
    }

    private void attemptWithBisection(
            String shard, List<OutboxRecord> candidates, Consumer<List<OutboxRecord>> transaction) {
        List<OutboxRecord> messages =
                candidates.stream().filter(this::canAttempt).toList();
        long startNanos = System.nanoTime();
        Outage outage = outages.get(shard);
        if (outage != null && outage.untilNanos() - startNanos > 0) {
            messages.forEach(message -> recordFailure(message, outage.cause()));
        } else if (!messages.isEmpty()) {
            try {
                transaction.accept(messages);
                delivered.addAll(messages);
            } catch (MessageSink.MessageRejectedException | MysqlException e) {
                if (e instanceof MysqlException mysql && !isRowLevelError(mysql)) {
                    outages.put(shard, new Outage(startNanos + 5 * (System.nanoTime() - startNanos), e));
                    messages.forEach(message -> recordFailure(message, e));
                } else if (messages.size() == 1
                        || (e instanceof MysqlException mysql
                                && mysql.getSqlException().getErrorCode() == LOCK_WAIT_TIMEOUT)) {
                    // Each half would wait as long again.
                    messages.forEach(message -> recordFailure(message, e));
                } else {
                    Lists.partition(messages, (messages.size() + 1) / 2)
                            .forEach(half -> attemptWithBisection(shard, half, transaction));
                }
            }
        }
    }

    /**
     * Whether {@code cause} means that a server which a handler needs is down or read-only, or that a freeze timed out.
     */
    private static boolean isOutage(Throwable cause) {
        return cause instanceof SQLException error
                && (ErrorCategory.of(error) == ErrorCategory.CONNECTION
                        || ErrorCategory.of(error) == ErrorCategory.CANNOT_WRITE
                        || "HYT00".equals(error.getSQLState()));
    }

    private static boolean isRowLevelError(MysqlException error) {
        return error.is(ErrorCategory.CONTENTION) || error.is(ErrorCategory.DUPLICATE_KEY);
    }
}

package io.ringshift.replication;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Random;
import org.junit.jupiter.api.Test;

class TokenBucketTest {
    private static final long MILLI = 1_000_000;

    private long now;
    private final TokenBucket bucket = new TokenBucket(() -> now);

    @Test
    void throughputMatchesConfiguredRate() {
        Random random = new Random(1);
        for (int round = 0; round < 200; round++) {
            TokenBucket fresh = new TokenBucket(() -> now);
            int rate = 1 + random.nextInt(100_000);
            int maxBatchSize = 1 + random.nextInt(rate);
            fresh.setRate(rate);
            long consumed = 0;
            for (int millis = 0; millis < 10_000; millis += 10, now += 10 * MILLI) {
                while (!fresh.isOverdrawn()) {
                    int batch = 1 + random.nextInt(maxBatchSize);
                    fresh.consume(batch);
                    consumed += batch;
                }
            }
            assertThat(consumed).isBetween((long) (9.9 * rate), 10L * rate + maxBatchSize);
        }
    }

    @Test
    void burstIsLimitedToHalfASecond() {
        bucket.setRate(100);
        now += 60_000 * MILLI;
        bucket.consume(50);
        assertThat(bucket.isOverdrawn()).isFalse();
        bucket.consume(1);
        assertThat(bucket.isOverdrawn()).isTrue();
    }

    @Test
    void rateChangeCapsDeficitAtOneSecond() {
        bucket.consume(1_000_000);
        assertThat(bucket.isOverdrawn()).isFalse();
        bucket.setRate(100_000);
        bucket.consume(1_000_000);
        bucket.setRate(10);
        assertThat(bucket.isOverdrawn()).isTrue();
        now += 1001 * MILLI;
        assertThat(bucket.isOverdrawn()).isFalse();
    }
}

package io.ringshift.cluster;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.ringshift.cluster.ConnectionBudget.Borrower;
import io.ringshift.cluster.ConnectionBudget.Quota;
import io.ringshift.ring.ParallelTasks;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class ConnectionBudgetTest {
    private static final int LIMIT = 6;
    private static final int MAX_REQUESTS_PER_BORROWER = 4;

    private final ConnectionBudget budget = new ConnectionBudget(Scheduler.system());
    private final Quota first = new Quota(LIMIT);
    private final Quota second = new Quota(LIMIT);

    @Test
    void borrowersThatRequestRepeatedlyInAnyOrderFinishWithinTheBound() {
        Map<Quota, AtomicInteger> usedCounts = Map.of(first, new AtomicInteger(), second, new AtomicInteger());
        int bound = LIMIT + ConnectionBudget.RESERVE + MAX_REQUESTS_PER_BORROWER * LIMIT;

        ParallelTasks.forEach(IntStream.range(0, 30).boxed().toList(), seed -> {
            Random random = new Random(seed);
            for (int round = 0; round < 50; round++) {
                Borrower borrower = new Borrower();
                List<Map<Quota, Integer>> held = new ArrayList<>();
                for (int remaining = 1 + random.nextInt(MAX_REQUESTS_PER_BORROWER); remaining > 0; remaining--) {
                    Quota quota = random.nextBoolean() ? first : second;
                    int count = held.isEmpty() ? 1 : 1 + random.nextInt(LIMIT);
                    assertThat(acquireWithinMinute(borrower, Map.of(quota, count)))
                            .isTrue();
                    held.add(Map.of(quota, count));
                    assertThat(usedCounts.get(quota).addAndGet(count)).isLessThanOrEqualTo(bound);
                }
                for (Map<Quota, Integer> permits : held) {
                    permits.forEach((quota, count) -> usedCounts.get(quota).addAndGet(-count));
                    budget.release(borrower, permits);
                }
            }
        });

        assertThat(budget.tryAcquire(new Borrower(), Map.of(first, LIMIT, second, LIMIT)))
                .isTrue();
    }

    @Test
    void smallRequestsDoNotStarveALargeOne() throws Exception {
        Borrower holder = new Borrower();
        budget.tryAcquire(holder, Map.of(first, 1));
        FutureTask<Boolean> large = startWaiting(Map.of(first, LIMIT));

        assertThat(budget.acquire(new Borrower(), Map.of(first, 1), 0)).isFalse();
        budget.release(holder, Map.of(first, 1));

        assertThat(large.get()).isTrue();
    }

    @Test
    void queueForOneServerLeavesTheOtherAvailable() throws Exception {
        budget.tryAcquire(new Borrower(), Map.of(first, LIMIT));
        List<FutureTask<Boolean>> scatterReads = IntStream.range(0, 2 * LIMIT)
                .mapToObj(i -> startWaiting(Map.of(first, 1, second, 1)))
                .toList();

        assertThat(budget.acquire(new Borrower(), Map.of(second, LIMIT - 1), 0)).isTrue();
        scatterReads.forEach(task -> task.cancel(true));
    }

    private FutureTask<Boolean> startWaiting(Map<Quota, Integer> demand) {
        FutureTask<Boolean> task = new FutureTask<>(() -> acquireWithinMinute(new Borrower(), demand));
        Thread thread = new Thread(task);
        thread.start();
        await().pollDelay(Duration.ZERO).until(() -> thread.getState() == Thread.State.TIMED_WAITING);
        return task;
    }

    private boolean acquireWithinMinute(Borrower borrower, Map<Quota, Integer> demand) {
        try {
            return budget.acquire(borrower, demand, MINUTES.toNanos(1));
        } catch (InterruptedException e) {
            return false;
        }
    }
}

package io.ringshift.migrator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.base.Enums;
import com.google.common.collect.ConcurrentHashMultiset;
import com.google.common.collect.Maps;
import com.google.common.collect.Multiset;
import com.google.common.collect.Sets;
import com.google.common.util.concurrent.Uninterruptibles;
import io.ringshift.migrator.AtomicBankProcess.Event;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/** What the processes of {@link AtomicBankTest} have reported, and its comparison with the servers. Thread-safe. */
final class BankHistory {
    private static final long TOTAL = AtomicBankProcess.ACCOUNT_COUNT * AtomicBankProcess.INITIAL_BALANCE;

    /** The last event of each transfer. {@link Event#COMMITTING} means that its client does not know the outcome. */
    private final Map<Long, Event> outcomes = new ConcurrentHashMap<>();

    private final Multiset<String> eventCounts = ConcurrentHashMultiset.create();
    private final Queue<String> failures = new ConcurrentLinkedQueue<>();
    private final Semaphore cutoverSteps = new Semaphore(0);
    private final Consumer<String> log;

    private record Entry(long account, long transferId, long amount) {
        static Entry parse(String row) {
            String[] columns = row.split("\\|", -1);
            return new Entry(Long.parseLong(columns[0]), Long.parseLong(columns[1]), Long.parseLong(columns[2]));
        }
    }

    BankHistory(Consumer<String> log) {
        this.log = log;
    }

    void recordLine(String processName, String line) {
        String[] words = line.split(" ", 2);
        Event event = Enums.getIfPresent(Event.class, words[0]).or(Event.ERROR);
        switch (event) {
            case COMMITTING, COMMITTED, ROLLED_BACK -> outcomes.put(Long.valueOf(words[1]), event);
            case SNAPSHOT -> {
                if (!words[1].equals(AtomicBankProcess.ACCOUNT_COUNT + " " + TOTAL)) {
                    recordFailure(processName + ": " + line);
                }
            }
            case FAILURE -> recordFailure(processName + ": " + line);
            case CUTOVER_STEP -> {
                log.accept(processName + ": " + line);
                cutoverSteps.release();
            }
            case ERROR -> log.accept(processName + ": " + line);
        }
        eventCounts.add(processName + " " + event);
    }

    private void recordFailure(String failure) {
        log.accept(failure);
        failures.add(failure);
    }

    /** Returns at the next step of a cutover, or after {@code timeoutMillis}. */
    void awaitCutoverStep(int timeoutMillis) {
        cutoverSteps.drainPermits();
        var unused = Uninterruptibles.tryAcquireUninterruptibly(cutoverSteps, Duration.ofMillis(timeoutMillis));
    }

    int countEvents(String processName, Event event) {
        return eventCounts.count(processName + " " + event);
    }

    /** Returns once {@code client} has committed further transfers, and has read another snapshot. */
    void awaitProgress(String client) {
        int commitCount = countEvents(client, Event.COMMITTED);
        int snapshotCount = countEvents(client, Event.SNAPSHOT);
        awaitCondition(
                "transfers and a snapshot of " + client,
                () -> countEvents(client, Event.COMMITTED) > commitCount + 10
                        && countEvents(client, Event.SNAPSHOT) > snapshotCount);
    }

    /** Fails as soon as a process reports a failure. */
    void awaitCondition(String description, BooleanSupplier condition) {
        await(description)
                .atMost(FaultInjectionFixture.TIMEOUT)
                .failFast(this::assertNoFailure)
                .until(condition::getAsBoolean);
    }

    private void assertNoFailure() {
        assertThat(failures).as("wrong snapshots and unexpected errors").isEmpty();
    }

    /** Requires a cluster with no job, no client and no prepared branch. Returns a summary of the transfers. */
    String verifyServers(TestCluster cluster) {
        assertNoFailure();
        cluster.assertEachRowOnItsOwner("accounts", "account_id");
        cluster.assertEachRowOnItsOwner("ledger", "account_id");
        List<Entry> ledger =
                cluster.dumpAll("ledger").stream().map(Entry::parse).toList();
        Map<Long, List<Entry>> transfers = ledger.stream().collect(Collectors.groupingBy(Entry::transferId));
        assertThat(Maps.filterValues(
                        transfers,
                        entries -> entries.size() != 2
                                || entries.get(0).amount() != -entries.get(1).amount()))
                .as("transfers without exactly one debit and one equal credit")
                .isEmpty();
        Set<Long> committed = selectTransfers(Event.COMMITTED);
        Set<Long> unknown = selectTransfers(Event.COMMITTING);
        assertThat(Sets.difference(committed, transfers.keySet()))
                .as("acknowledged transfers that are lost")
                .isEmpty();
        assertThat(Sets.difference(transfers.keySet(), Sets.union(committed, unknown)))
                .as("stored transfers that were rolled back")
                .isEmpty();

        List<String> accounts = cluster.dumpAll("accounts");
        assertThat(accounts.stream()
                        .mapToLong(row -> Long.parseLong(row.substring(row.indexOf('|') + 1)))
                        .sum())
                .as("total")
                .isEqualTo(TOTAL);
        Map<Long, Long> changes = ledger.stream().collect(Collectors.toMap(Entry::account, Entry::amount, Long::sum));
        assertThat(accounts)
                .containsExactlyInAnyOrderElementsOf(LongStream.rangeClosed(1, AtomicBankProcess.ACCOUNT_COUNT)
                        .mapToObj(account ->
                                account + "|" + (AtomicBankProcess.INITIAL_BALANCE + changes.getOrDefault(account, 0L)))
                        .toList());
        return String.format(
                Locale.ROOT,
                "%d transfers acknowledged, %d rolled back, and %d with an unknown outcome, of which %d committed",
                committed.size(),
                selectTransfers(Event.ROLLED_BACK).size(),
                unknown.size(),
                transfers.size() - committed.size());
    }

    private Set<Long> selectTransfers(Event outcome) {
        return Set.copyOf(Maps.filterValues(outcomes, outcome::equals).keySet());
    }
}

package io.ringshift.examples.bank;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.SlotSet;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;

/** Compares the responses that the senders received with the rows on the servers. */
final class BankVerifier {
    /** Number of accounts that bank.sql creates. */
    static final int ACCOUNT_COUNT = 100;

    private static final long OPENING_CENTS = 100_000;

    private record Account(long id, long balance) {}

    private record Entry(long account, String kind, String reference, long cents) {
        String formatBooking() {
            return kind + " " + account + " " + cents;
        }
    }

    private final List<Account> accounts = new ArrayList<>();
    private final List<Entry> entries = new ArrayList<>();

    /** Reads one server, all of whose rows must lie in its own slots. */
    void readShard(AdminConnection server, SlotSet slots) {
        List<Account> shardAccounts = server.queryList(
                "SELECT id, balance FROM accounts", row -> new Account(row.getLong(1), row.getLong(2)));
        assertThat(shardAccounts).isNotEmpty().allMatch(account -> slots.contains(KeyType.slotOf(account.id())));
        accounts.addAll(shardAccounts);
        entries.addAll(server.queryList(
                "SELECT account_id, kind, reference, cents FROM entries ORDER BY account_id, number",
                row -> new Entry(row.getLong(1), row.getString(2), row.getString(3), row.getLong(4))));
    }

    void verifyAll(Map<Transfer, String> responses) {
        checkBalances();
        checkExactlyOnce(responses);
        checkOrder(responses.keySet());
        assertThat(entries.stream().map(Entry::kind).distinct()).containsExactlyInAnyOrder("debit", "credit", "refund");
    }

    private void checkBalances() {
        assertThat(accounts).hasSize(ACCOUNT_COUNT);
        assertThat(accounts.stream().mapToLong(Account::balance).sum())
                .as("the total")
                .isEqualTo(ACCOUNT_COUNT * OPENING_CENTS);
        Map<Long, Long> booked =
                entries.stream().collect(Collectors.groupingBy(Entry::account, Collectors.summingLong(Entry::cents)));
        assertThat(accounts)
                .allSatisfy(account -> assertThat(account.balance())
                        .isNotNegative()
                        .isEqualTo(OPENING_CENTS + booked.getOrDefault(account.id(), 0L)));
    }

    private void checkExactlyOnce(Map<Transfer, String> responses) {
        Map<String, List<String>> bookings = entries.stream()
                .collect(Collectors.groupingBy(
                        Entry::reference, HashMap::new, Collectors.mapping(Entry::formatBooking, Collectors.toList())));
        responses.forEach((transfer, response) -> {
            List<String> actualBookings = Objects.requireNonNullElse(bookings.remove(transfer.reference()), List.of());
            if (response.equals("refused") || response.equals("failed")) {
                assertThat(actualBookings).as("%s, %s", transfer, response).isEmpty();
            } else if (response.equals("sent") || !actualBookings.isEmpty()) {
                assertThat(actualBookings)
                        .as("%s, %s", transfer, response)
                        .containsExactlyInAnyOrder(
                                "debit " + transfer.from() + " " + -transfer.cents(),
                                (transfer.to() > ACCOUNT_COUNT
                                                ? "refund " + transfer.from()
                                                : "credit " + transfer.to())
                                        + " " + transfer.cents());
            }
        });
        assertThat(bookings).as("entries of no transfer").isEmpty();
    }

    /** Between two accounts, the credits or refunds follow the order of the debits. */
    private void checkOrder(Set<Transfer> transfers) {
        Map<String, String> pairs = transfers.stream()
                .collect(Collectors.toMap(Transfer::reference, transfer -> transfer.from() + " to " + transfer.to()));
        Map<Boolean, Map<String, List<String>>> isDebit = entries.stream()
                .collect(Collectors.partitioningBy(
                        entry -> entry.kind().equals("debit"),
                        Collectors.groupingBy(
                                entry -> pairs.get(entry.reference()),
                                Collectors.mapping(Entry::reference, Collectors.toList()))));
        isDebit.get(true)
                .forEach((pair, debits) ->
                        assertThat(isDebit.get(false).get(pair)).as(pair).isEqualTo(debits));
    }
}

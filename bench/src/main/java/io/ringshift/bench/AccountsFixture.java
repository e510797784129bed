package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.ringshift.admin.table.DerivedTableAdmin;
import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.outbox.OutboxTables;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotSet;
import java.io.IOException;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Accounts on three shards with an outbox. Generates random credits, and verifies on the servers that each was applied
 * exactly once.
 */
final class AccountsFixture {
    private static final SyntheticTable ENTRIES = new SyntheticTable(
            "entries", "id BIGINT PRIMARY KEY, user_id BIGINT NOT NULL, cents BIGINT, KEY by_user (user_id)", 0, "");

    private final BenchEnvironment environment;
    private final List<SlotSet> slots;
    private final long[] balances;
    private final Random random = new Random(1);
    private long lastId;

    AccountsFixture(BenchEnvironment environment, int count) throws IOException {
        SyntheticTable accounts = new SyntheticTable(
                "accounts",
                "user_id BIGINT PRIMARY KEY, balance BIGINT NOT NULL, last_credit BIGINT",
                count,
                "n - 1 AS user_id, 0, NULL");
        this.environment = environment;
        this.slots = environment.shardEmptyTables(List.of(accounts, ENTRIES));
        this.balances = new long[count];
        for (int shard = 0; shard < slots.size(); shard++) {
            accounts.insertRows(
                    getConnection(shard), random, ExpectedTableContents.buildSlotPredicate(slots.get(shard)));
        }
        try (RingStore store = RingStore.connect(environment.getZooKeeperAddress(), environment.getClusterName());
                AdminConnectionPool adminPool =
                        new AdminConnectionPool(new CredentialsProvider(environment.getPasswords()))) {
            new DerivedTableAdmin(store, adminPool).installOutbox();
        }
    }

    /** Generates {@code count} credits between random accounts. */
    List<Credit> generateCredits(int count) {
        return Stream.generate(() -> new Credit(
                        ++lastId,
                        random.nextInt(balances.length),
                        random.nextInt(balances.length),
                        1 + random.nextInt(100_000)))
                .limit(count)
                .toList();
    }

    /** Returns the index of the server that owns {@code account}. */
    int getShardIndex(long account) {
        int slot = KeyType.slotOf(account);
        int shard = 0;
        while (!slots.get(shard).contains(slot)) {
            shard++;
        }
        return shard;
    }

    /**
     * Verifies that {@code credits} were applied, and deletes their entries. Call once per set of delivered credits.
     */
    void verifyCredits(String modeTitle, Credit.Effect effect, List<Credit> credits) {
        if (effect != Credit.Effect.INSERT) {
            credits.forEach(credit -> balances[(int) credit.to()] += credit.cents());
        }
        for (int i = 0; i < slots.size(); i++) {
            int shard = i;
            if (effect != Credit.Effect.INSERT) {
                requireRows(
                        modeTitle,
                        shard,
                        "accounts",
                        "user_id, balance",
                        IntStream.range(0, balances.length)
                                .filter(account -> getShardIndex(account) == shard)
                                .mapToObj(account -> account + " " + balances[account]));
            } else {
                requireRows(
                        modeTitle,
                        shard,
                        "entries",
                        "id, user_id, cents",
                        credits.stream()
                                .filter(credit -> getShardIndex(credit.to()) == shard)
                                .map(credit -> credit.id() + " " + credit.to() + " " + credit.cents()));
                getConnection(shard).update("TRUNCATE entries");
            }
        }
    }

    private void requireRows(String modeTitle, int shard, String table, String columns, Stream<String> rows) {
        long expectedChecksum = rows.mapToLong(
                        row -> Hashing.crc32().hashString(row, UTF_8).padToLong())
                .sum();
        if (getConnection(shard)
                        .queryLong("SELECT COALESCE(SUM(CRC32(CONCAT_WS(' ', " + columns + "))), 0) FROM " + table)
                != expectedChecksum) {
            throw RingshiftException.failed(
                    ErrorCode.VERIFICATION_FAILED,
                    "After " + modeTitle + ", the checksum of " + table + " on "
                            + environment.getServers().get(shard).name() + " does not match the sent messages.");
        }
    }

    /** Inserts deduplication records for {@code count} messages, as if they had been delivered ten minutes ago. */
    void seedDeduplicationRecords(int count) {
        long baseMillis = System.currentTimeMillis() - 600_000;
        for (int shard = 0; shard < slots.size(); shard++) {
            int slot = slots.get(shard).stream().findFirst().orElseThrow();
            String id = "CONCAT(UNHEX(LPAD(HEX(" + baseMillis
                    + " + n DIV 100), 12, '0')), LEFT(UNHEX(SHA2(RAND(), 256)), 10))";
            new SyntheticTable(
                            OutboxTables.DEDUPLICATION_RECORDS,
                            "",
                            count / slots.size() + 1,
                            id + ", " + slot + ", " + slot)
                    .insertRows(getConnection(shard), random, "TRUE");
        }
    }

    /** Returns the row count of {@code table}, summed over all servers. */
    long countRows(String table) {
        return environment.getServers().stream()
                .mapToLong(server -> server.connection().queryLong("SELECT COUNT(*) FROM " + table))
                .sum();
    }

    private AdminConnection getConnection(int shard) {
        return environment.getServers().get(shard).connection();
    }
}

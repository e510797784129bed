package io.ringshift.migrator.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * The rules of the barrier, the cutover and the atomic commit, each with the edit of the product's source that removes
 * it.
 */
enum Rule {
    REGISTER_BEFORE_READING_SHARD_EPOCH(
            "ShardConnectionPool",
            "RegisteredConnection registration = commands.register(client); recordShardEpoch(refreshShardEpoch(commands));",
            "recordShardEpoch(refreshShardEpoch(commands)); RegisteredConnection registration = commands.register(client);"),
    READ_SHARD_EPOCH(
            "ShardConnectionPool",
            "commands.register(client); recordShardEpoch(refreshShardEpoch(commands));",
            "commands.register(client); recordShardEpoch(0);"),
    FIRST_CLIENT_STORES_TOPOLOGY_ON_NEW_OWNER(
            "ShardConnectionPool", "maxShardEpoch.get() < topology.getLayoutEpoch()", "false"),
    STORE_TOPOLOGY_ON_SHARDS("EpochBarrier", "storeTopologyOnShards(published, staleShards);", ""),
    STORE_TOPOLOGY_BEFORE_LISTING_CONNECTIONS(
            "EpochBarrier",
            "storeTopologyOnShards(published, staleShards); this.pending = listConnections().stream()",
            "List<ClientConnection> early = listConnections(); storeTopologyOnShards(published, staleShards); this.pending = early.stream()"),
    WAIT_FOR_THE_ACKNOWLEDGEMENT("EpochBarrier", "status.acknowledgedEpoch() >= epoch", "status.seenEpoch() >= epoch"),
    KILL_ABANDONED_CONNECTIONS("EpochBarrier", "status.abandonedLocks().contains(entry.connection().lock())", "false"),
    EVICT_UNRESPONSIVE_CLIENT("EpochBarrier", "evict(connections); return true;", "return true;"),
    KEEP_RESPONSIVE_CLIENT("EpochBarrier", "unresponsiveNanos.remove(status.id());", ""),
    WAIT_UNTIL_KILLED_LOCKS_ARE_GONE(
            "RegisteredConnection", "while (commands.isLive(connection))", "while (commands == null)"),
    BUFFER_STATEMENTS_ON_FROZEN_SLOTS("FencedTransaction", "scope.isFrozenIn(view.topology())", "false"),
    RELEASE_REJECTED_CONNECTION("FencedTransaction", "releaseConnectionsFrom(initialHeldCount);", ""),
    LIMIT_A_SCATTER_TO_OWNED_SLOTS("FencedTransaction", "!view.sawJob() || !view.topology().isSplit()", "true"),
    KEEP_THE_LIMIT_AFTER_THE_JOB(
            "SlotClaim",
            "sawJob |= next.getJob() != null || next.getLayoutEpoch() != topology.getLayoutEpoch();",
            "sawJob = next.getJob() != null;"),
    NO_OLD_SNAPSHOT_FOR_MOVED_SLOTS("SlotClaim", "moves.add(moved);", ""),
    OPEN_TRANSACTION_DELAYS_FREEZE("SlotClaim", "usedScope.isFrozenIn(next)", "false"),
    SCATTER_DELAYS_JOB_ANNOUNCEMENT("SlotClaim", "multiSlot && announcesJob(next)", "false"),
    FAIL_TRANSACTION_ON_MOVED_SLOTS(
            "SlotClaim", "ownershipLost |= usedScope.intersects(moved)", "ownershipLost |= false"),
    REMEMBER_EVERY_SLOT_USED("QueryGate", "claim.usedScope.plus(scope)", "scope"),
    ROUTE_AGAIN_AFTER_A_CHANGE("QueryGate", "claim.topology.getEpoch() != routedBy.getEpoch()", "false"),
    NO_NEW_CONNECTION_BEHIND_A_BARRIER(
            "QueryGate",
            "usesNewConnections && maxShardEpoch > routedBy.getEpoch()",
            "false",
            "FreezeTest#evictedTransactionCannotOpenConnectionToFrozenSlot"),
    CLIENT_CLEARS_EXPIRED_FREEZE(
            "ClusterClient", "scheduleZooKeeperTask(freeze.timeoutMillis(), () -> clearExpiredFreeze(topology));", ""),
    REJOIN_AFTER_A_LOST_SESSION(
            "ClusterClient",
            "store.onReconnect(this::rejoin)",
            "() -> {}",
            "ZooKeeperOutageTest#openTransactionSurvivesSessionExpiry"),
    DECIDE_AT_THE_EPOCH_OF_THE_FREEZE(
            "FreezeAttempt", "Topology next = frozen.next(", "Topology next = store.read().next("),
    CHECK_CLIENTS_READY(
            "SlotCutover",
            "checkClientsReady(); catchUpBeforeFreeze();",
            "operations.publish(draft -> {}); catchUpBeforeFreeze();"),
    CUT_OVER_ONLY_IF_ALL_ACKNOWLEDGED("SlotCutover", "!clients.hasPassed()", "false"),
    DRAIN("SlotCutover", "!operations.drain(getShardsToDrain(before), freezeAttempt.getDeadlineNanos())", "false"),
    CUT_OVER_ONLY_AFTER_FINAL_VERIFICATION(
            "SlotCutover", "!operations.verifyFrozenChanges()", "!operations.verifyFrozenChanges() && false"),
    FAILOVER_INVALIDATES_VERIFICATION("SlotCutover", "operations.requireSameServers(shards);", ""),
    FIRST_CUTOVER_FREEZES_EVERY_SLOT(
            "SlotCutover",
            "before.isSplit() ? SlotMove.collectSlots(moves) : SlotSet.ALL",
            "SlotMove.collectSlots(moves)"),
    FIRST_CUTOVER_STORES_THE_ID_FLOOR("SlotCutover", "idFloors.forEach(draft::raiseFloor);", ""),
    XA_INSERT_DECISION_BEFORE_PREPARING(
            "TwoPhaseCommit",
            "decider.insertDecision(id); runOnBranches(branch -> branch.commands().prepareBranch(branch.id()));",
            "runOnBranches(branch -> branch.commands().prepareBranch(branch.id())); decider.insertDecision(id);"),
    XA_NO_COMMIT_AFTER_A_FAILED_PREPARE(
            "TwoPhaseCommit",
            "branch -> branch.commands().prepareBranch(branch.id())",
            "branch -> { try { branch.commands().prepareBranch(branch.id()); } catch (MysqlException e) {} }"),
    XA_IN_DOUBT_COMMIT_LEAVES_ITS_BRANCHES("TwoPhaseCommit", "state = State.IN_DOUBT;", ""),
    XA_KEEP_DECISION_AFTER_A_FAILED_BRANCH_COMMIT(
            "TwoPhaseCommit", "state = State.DECIDED;", "state = State.COMPLETED;"),
    XA_READ_DECISION_WITH_A_LOCK(
            "TransactionResolver",
            "decider -> decider.readDecision(transaction)",
            "decider -> decider.listDecisionKeys(Integer.MAX_VALUE).contains(transaction.key()) ? Decision.COMMIT : Decision.ROLLBACK"),
    XA_KILL_STALLED_COORDINATOR(
            "TransactionResolver", "decider -> killIfUnresponsive(decider, transaction)", "decider -> {}"),
    XA_KILL_COORDINATOR_STALLED_BEFORE_PREPARING(
            "TransactionResolver", "killIfUnresponsive(decider, new TransactionId(key, shard.name()));", ""),
    XA_KEEP_RESPONSIVE_COORDINATOR(
            "TransactionResolver", "decider.isIdle(transaction.getConnectionId(), COORDINATOR_TIMEOUT)", "true"),
    XA_READ_ONLY_SERVER_PROVES_NOTHING("TransactionResolver", "server.requireWritable();", ""),
    XA_OUTDATED_TOPOLOGY_RESOLVES_NOTHING("TransactionId", "topology.getEpoch() < getField(3)", "false"),
    XA_PURGE_KEEPS_DECISIONS_WITH_A_BRANCH(
            "TransactionResolver", "branch -> keys.remove(branch.id().transaction().key())", "branch -> {}"),
    XA_PURGE_LISTS_DECISIONS_BEFORE_BRANCHES(
            "TransactionResolver",
            Map.of(
                    "for (Shard shard : topologyReader.get().getServingShards()) {",
                    "for (Shard shard : topologyReader.get().getServingShards()) { Topology first = topologyReader.get(); List<PreparedBranch> early = listPrepared(first, first.getServingShards());",
                    "listPrepared(topology, selectOnePerServer(topology.getServingShards()))",
                    "early")),
    XA_WAIT_UNTIL_BRANCHES_ARE_GONE(
            "TransactionResolver", "branch -> !prepared.contains(branch.id())", "branch -> true"),
    XA_BARRIER_SETTLES_BRANCHES(
            "EpochBarrier", "store::read, shards, deadlineNanos", "store::read, List.of(), deadlineNanos"),
    XA_BARRIER_SETTLES_AFTER_ACKNOWLEDGEMENTS(
            "EpochBarrier",
            Map.of(
                    "store::read, shards, deadlineNanos",
                    "store::read, List.of(), deadlineNanos",
                    "boolean evictUnresponsive) {",
                    "boolean evictUnresponsive) { preparedBranches = new TransactionResolver(TransactionCommands.Provider.of(commandsProvider), scheduler).awaitSettled(published, store::read, this.shards, deadlineNanos); if (!preparedBranches.isEmpty()) { return false; }"));

    /** The test on real servers that shows the rule, if the simulation does not; else null. */
    final String integrationTest;

    private final String type;
    /** Maps original code to its replacement. */
    @SuppressWarnings("ImmutableEnumChecker") // Always from Map.of.
    private final Map<String, String> edits;

    Rule(String type, String originalCode, String replacementCode) {
        this(type, originalCode, replacementCode, null);
    }

    Rule(String type, String originalCode, String replacementCode, String integrationTest) {
        this(type, Map.of(originalCode, replacementCode), integrationTest);
    }

    Rule(String type, Map<String, String> edits) {
        this(type, edits, null);
    }

    Rule(String type, Map<String, String> edits, String integrationTest) {
        this.integrationTest = integrationTest;
        this.type = type;
        this.edits = edits;
    }

    Path getSourceFile() {
        String module = type.equals("SlotCutover") ? "migrator" : "cluster";
        return Path.of("..", module, "src/main/java/io/ringshift", module, type + ".java");
    }

    /** The file's text without this rule. */
    String getSourceWithoutRule() throws IOException {
        String source = Files.readString(getSourceFile());
        for (Map.Entry<String, String> edit : edits.entrySet()) {
            source = replaceCode(source, edit.getKey(), edit.getValue());
        }
        return source;
    }

    /** The formatter may have broken the lines of {@code originalCode} anywhere. */
    private String replaceCode(String source, String originalCode, String replacementCode) {
        Pattern pattern = Pattern.compile(Pattern.compile("\\w+|\\S")
                .matcher(originalCode)
                .results()
                .map(token -> Pattern.quote(token.group()))
                .collect(Collectors.joining("\\s*")));
        assertThat(pattern.matcher(source).results().count())
                .as("occurrences of %s in %s", this, getSourceFile())
                .isEqualTo(1);
        return pattern.matcher(source).replaceFirst(Matcher.quoteReplacement(replacementCode));
    }
}

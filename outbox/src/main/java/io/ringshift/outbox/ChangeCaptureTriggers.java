package io.ringshift.outbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.ringshift.cluster.validation.TriggerGuard;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.RowKeySqlBuilder;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.DerivedTableSpec;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The triggers by which each change to the source of a {@link DerivedTableSpec} commits together with a message that names the
 * row. The message has only the row's key, after a + if the row has it now and a - if it had it before.
 */
public final class ChangeCaptureTriggers {

    private ChangeCaptureTriggers() {}

    /** Creates the triggers that {@code topology} requires on {@code shard}, and drops the obsolete ones. */
    public static void reconcile(AdminConnection session, Shard shard, Topology topology) {
        Set<String> present = listTriggerNames(session, shard);
        Set<String> obsolete = new TreeSet<>(present);
        for (TableRule rule : getExpectedTables(shard, topology)) {
            Stream.of(Event.values()).forEach(event -> obsolete.remove(getTriggerName(shard, rule, event)));
            createMissingTriggers(session, shard, topology, rule, present);
        }
        obsolete.forEach(
                name -> executeDdl(session, "DROP /* ringshift */ TRIGGER IF EXISTS " + SqlQuoting.quote(name)));
    }

    private static void createMissingTriggers(
            AdminConnection session, Shard shard, Topology topology, TableRule rule, Set<String> present) {
        for (Event event : Event.values()) {
            if (!present.contains(getTriggerName(shard, rule, event))) {
                executeDdl(session, buildCreateSql(session, shard, topology, rule, event));
            }
        }
    }

    /**
     * Creates the triggers that the recreated broadcast table {@code rule} requires on {@code shard}. Enqueues a message
     * for each row that was inserted before they existed, and returns whether there was one.
     */
    public static boolean installOnNewTable(AdminConnection session, Shard shard, Topology topology, TableRule rule) {
        if (!getExpectedTables(shard, topology).contains(rule)) {
            return false;
        }
        createMissingTriggers(session, shard, topology, rule, listTriggerNames(session, shard));
        String table = SqlQuoting.quote(shard.getPhysicalName(rule.name()));
        boolean hasRows = session.queryLong("SELECT EXISTS (SELECT 1 FROM " + table + ")") > 0;
        if (hasRows) {
            String column =
                    SqlQuoting.quote(rule.requireDerivedTableSpec().columns().get(0));
            // The trigger also fires for a row that stays the same.
            session.update("UPDATE " + table + " SET " + column + " = " + column);
        }
        return hasRows;
    }

    /** Reports a table whose change-capture trigger is missing on {@code shard}. */
    public static Optional<ValidationIssue> check(AdminConnection session, Shard shard, Topology topology) {
        List<TableRule> expected = getExpectedTables(shard, topology);
        Set<String> present = expected.isEmpty() ? Set.of() : listTriggerNames(session, shard);
        return expected.stream()
                .filter(rule -> !Stream.of(Event.values())
                        .allMatch(event -> present.contains(getTriggerName(shard, rule, event))))
                .findFirst()
                .map(rule -> ValidationIssue.blocksMove(
                        "The table " + rule.requireDerivedTableSpec().source()
                                + " is missing a change capture trigger.",
                        "Run 'outbox init', and then 'verify --repair'."));
    }

    private enum Event {
        // In the order of creation: once a new row can reach a copy, its later changes do too.
        DELETE,
        UPDATE,
        INSERT
    }

    private static List<TableRule> getExpectedTables(Shard shard, Topology topology) {
        return topology.getDerivedTables().stream()
                .filter(rule -> rule.isSharded()
                        || shard.name().equals(topology.getHomeShard().name()))
                .toList();
    }

    private static Set<String> listTriggerNames(AdminConnection session, Shard shard) {
        return session
                .queryList(
                        "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()",
                        row -> row.getString(1))
                .stream()
                .filter(name -> name.startsWith(getTriggerPrefix(shard)))
                .collect(Collectors.toSet());
    }

    /** Shards with different suffixes may share a database. */
    private static String getTriggerPrefix(Shard shard) {
        return TriggerDefinition.CHANGE_CAPTURE_PREFIX + hashName(shard.suffix()) + "_";
    }

    private static String getTriggerName(Shard shard, TableRule rule, Event event) {
        return getTriggerPrefix(shard) + hashName(rule.name()) + "_"
                + event.name().toLowerCase(Locale.ROOT);
    }

    public static String hashName(String name) {
        return Hashing.sha256().hashString(name, UTF_8).toString().substring(0, 12);
    }

    private static void executeDdl(AdminConnection session, String ddl) {
        try {
            session.update(ddl);
        } catch (MysqlException e) {
            if (e.is(ErrorCategory.PRIVILEGE)) {
                throw RingshiftException.refused(
                        ErrorCode.PRIVILEGE_MISSING,
                        e.getMessageWithoutRemedy() + " The outbox captures changes with triggers. Grant the"
                                + " account TRIGGER, and either grant it SUPER or run SET PERSIST log_bin_trust_function_creators = ON.");
            }
            throw e;
        }
    }

    private static String buildCreateSql(
            AdminConnection session, Shard shard, Topology topology, TableRule rule, Event event) {
        RowKeySqlBuilder keys =
                new RowKeySqlBuilder(DatabaseSchema.readTable(session, shard.getPhysicalName(rule.name())));
        EnqueueSqlBuilder enqueueSql = new EnqueueSqlBuilder(
                shard, topology.getTable(rule.requireDerivedTableSpec().source()), rule, keys);
        String keyChanged = "NOT " + keys.buildKeyTextSql("OLD") + " <=> " + keys.buildKeyTextSql("NEW");
        String body = switch (event) {
            case INSERT -> enqueueSql.buildEnqueueSql("NEW");
            case DELETE -> enqueueSql.buildEnqueueSql("OLD");
            case UPDATE ->
                "IF (" + keyChanged + ") THEN " + enqueueSql.buildEnqueueSql("OLD")
                        + (rule.requireDerivedTableSpec().kind() == DerivedTableSpec.Kind.INDEX
                                ? enqueueSql.buildEnqueueSql("NEW") + " END IF;"
                                : " END IF; " + enqueueSql.buildEnqueueSql("NEW"));
        };
        return "CREATE TRIGGER /* ringshift */ " + SqlQuoting.quote(getTriggerName(shard, rule, event)) + " AFTER "
                + event + " ON "
                + SqlQuoting.quote(
                        shard.getPhysicalName(rule.requireDerivedTableSpec().source())) + " FOR EACH ROW "
                + TriggerGuard.GUARD_PREFIX_SQL + " " + body
                + " END IF";
    }

    private record EnqueueSqlBuilder(Shard shard, TableRule source, TableRule rule, RowKeySqlBuilder keys) {
        /** Returns the statements that enqueue a message for {@code row}, which is {@code OLD} or {@code NEW}. */
        String buildEnqueueSql(String row) {
            ShardKey key = rule.key();
            if (key == null) {
                return buildInsertSql(
                        row, String.valueOf(OutboxTables.HOME_SLOT), String.valueOf(OutboxTables.HOME_SLOT));
            }
            String column = row + "." + SqlQuoting.quote(key.column());
            String signalSql = !row.equals("NEW") || key.type() != KeyType.FOLDED_TEXT
                    ? ""
                    : "IF " + key.type().buildSlotlessSql(column) + " THEN SIGNAL SQLSTATE '22018' SET MESSAGE_TEXT ="
                            + " 'This ringshift 0.1.0 mirror or index takes only printable ASCII. Run table remove on it, and declare it again.'; END IF; ";
            return "IF " + column + " IS NOT NULL THEN " + signalSql
                    + buildInsertSql(
                            row,
                            source.requireShardKey()
                                    .type()
                                    .buildSlotSql(row + "."
                                            + SqlQuoting.quote(
                                                    source.requireShardKey().column())),
                            key.type().buildSlotSql(column))
                    + " END IF; ";
        }

        /**
         * The stream column holds the connection ID, by which a transaction finds the messages that it has enqueued.
         */
        private String buildInsertSql(String row, String slot, String toSlot) {
            return "INSERT INTO " + OutboxTables.getPhysicalName(OutboxTables.MESSAGES, shard, !rule.isSharded())
                    + " (id, slot, destination, stream, to_slot, to_key, body, sent) VALUES (UUID_TO_BIN(UUID(), 1), "
                    + slot + ", " + SqlQuoting.toStringLiteral(OutboxTables.getDestination(rule.name()))
                    + ", CONNECTION_ID(), "
                    + toSlot
                    + ", '', CONCAT('"
                    + (row.equals("NEW") ? "+" : "-") + "', " + keys.buildKeyTextSql(row) + "), "
                    + OutboxTables.NOW_MICROS_SQL + ");";
        }
    }
}

package io.ringshift.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.UUID;
import java.util.function.Predicate;

/**
 * A trigger, with what it takes to create it again.
 *
 * @param timingAndEvent such as {@code BEFORE INSERT}
 * @param definer {@code user@host}
 * @param collation the connection's collation when it was created, which its literals have
 */
public record TriggerDefinition(
        String name,
        String table,
        String timingAndEvent,
        String body,
        String definer,
        String sqlMode,
        String collation) {

    /** The name prefix of the outbox's triggers. They differ between shards, and are never read here. */
    public static final String CHANGE_CAPTURE_PREFIX = "_ringshift_feed_";

    /** The name prefix of the triggers with which a sync job blocks writes. */
    public static final String WRITE_BLOCK_PREFIX = "_ringshift_stop_";

    /** Follows the job's id in the name of a write block that admits the driver. Other names continue with a hex digit. */
    public static final String DRIVER_EXEMPTION = "x";

    /** The triggers of the session's database, those of one event in the order in which they fire. */
    public static List<TriggerDefinition> readAll(AdminConnection session) {
        return read(session, trigger -> !trigger.isInternal());
    }

    /** Reads the triggers of {@code table}. It opens no other table, so it also works under {@code LOCK TABLES}. */
    public static List<TriggerDefinition> readForTable(AdminConnection session, String table) {
        return read(session, trigger -> trigger.table().equals(table) && !trigger.isInternal());
    }

    /** Reads the triggers with which sync jobs block writes. */
    public static List<TriggerDefinition> readWriteBlocks(AdminConnection session) {
        return read(session, trigger -> trigger.name().startsWith(WRITE_BLOCK_PREFIX));
    }

    /** Whether it is a write block that admits the driver, and so may be on a table that applications use. */
    public static boolean exemptsDriver(String triggerName) {
        return triggerName.matches(WRITE_BLOCK_PREFIX + "\\w{8}_" + DRIVER_EXEMPTION + ".*");
    }

    private boolean isInternal() {
        return name.startsWith(CHANGE_CAPTURE_PREFIX) || name.startsWith(WRITE_BLOCK_PREFIX);
    }

    private static List<TriggerDefinition> read(AdminConnection session, Predicate<TriggerDefinition> filter) {
        return session
                .queryList(
                        "SELECT trigger_name, event_object_table, CONCAT(action_timing, ' ', event_manipulation),"
                                + " definer, sql_mode, collation_connection FROM information_schema.triggers"
                                + " WHERE trigger_schema = DATABASE() ORDER BY event_object_table, action_order, trigger_name",
                        row -> new TriggerDefinition(
                                row.getString(1),
                                row.getString(2),
                                row.getString(3),
                                "",
                                row.getString(4),
                                row.getString(5),
                                row.getString(6)))
                .stream()
                .filter(filter)
                .map(trigger -> trigger.withBody(trigger.readBody(session)))
                .toList();
    }

    /** The body as it was written. The one in information_schema has lost its escapes, introducers and emoji. */
    private String readBody(AdminConnection session) {
        return StoredSql.read(session, "TRIGGER", SqlQuoting.quote(name))
                .orElseThrow()
                .getTriggerBody();
    }

    public TriggerDefinition withBody(String body) {
        return new TriggerDefinition(name, table, timingAndEvent, body, definer, sqlMode, collation);
    }

    public TriggerDefinition withNameAndTable(String name, String table) {
        return new TriggerDefinition(name, table, timingAndEvent, body, definer, sqlMode, collation);
    }

    /**
     * Returns this write block for {@code targetTable}, under a new name of bounded length, because trigger names are
     * unique per database. The name keeps the job's id and the character that {@link #exemptsDriver} tests.
     */
    public TriggerDefinition copyWriteBlock(String targetTable) {
        int prefixLength = WRITE_BLOCK_PREFIX.length() + "12345678_".length() + DRIVER_EXEMPTION.length();
        UUID hash = UUID.nameUUIDFromBytes((name.substring(prefixLength) + targetTable).getBytes(UTF_8));
        return withNameAndTable(
                name.substring(0, prefixLength) + hash.toString().replace("-", ""), targetTable);
    }

    /** Creates it after the other triggers of its event, under the settings that it was written for. */
    public void create(AdminConnection session) {
        session.update("SET @ringshift_mode = @@sql_mode, @ringshift_collation = @@collation_connection");
        session.update("SET sql_mode = ?, collation_connection = ?", sqlMode, collation);
        try {
            // The server rewrites everything before TRIGGER for the binlog, so only a marker comment after it is
            // logged.
            session.update("CREATE DEFINER = " + SqlQuoting.quoteAccount(definer) + " TRIGGER /* ringshift */ "
                    + SqlQuoting.quote(name) + " " + timingAndEvent + " ON " + SqlQuoting.quote(table)
                    + " FOR EACH ROW " + body);
        } finally {
            session.update("SET sql_mode = @ringshift_mode, collation_connection = @ringshift_collation");
        }
    }
}

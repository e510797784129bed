package io.ringshift.admin.schema;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.ringshift.cluster.ErrorCodes;
import io.ringshift.cluster.validation.TriggerGuard;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Wraps a table's triggers in the {@link TriggerGuard} while the application runs. MySQL cannot replace a trigger atomically,
 * and a table lock ends with this process, so the steps are:
 *
 * <ol>
 *   <li>Lock the table against writes.
 *   <li>Create a fallback for each trigger, which runs its body only while the original is missing. This also verifies
 *       that the trigger can be created.
 *   <li>Drop the original triggers.
 *   <li>Create the guarded triggers, and drop the fallbacks.
 * </ol>
 *
 * <p>After a crash at any step, each body still runs once per row, and the next run cleans up.
 */
public final class TriggerGuardInstaller {
    private static final String FALLBACK_PREFIX = "_ringshift_";
    private static final String FALLBACK_BODY_TEMPLATE = "IF NOT EXISTS (SELECT 1 FROM information_schema.triggers"
            + " WHERE trigger_schema = DATABASE() AND HEX(trigger_name) = '%s') THEN\n%s;\nEND IF";
    private static final Pattern FALLBACK_BODY_PATTERN =
            Pattern.compile("(?s)[^']*'(\\p{XDigit}+)'\\) THEN\n(.*);\nEND IF");

    private TriggerGuardInstaller() {}

    public static void installGuards(AdminConnection session, String table) {
        if (TriggerDefinition.readForTable(session, table).stream().allMatch(TriggerGuard::isGuarded)) {
            return;
        }
        try {
            lockTable(session, table);
            replaceFallbackTriggers(session, table);
            List<TriggerDefinition> unguarded = TriggerDefinition.readForTable(session, table).stream()
                    .filter(trigger -> !TriggerGuard.isGuarded(trigger))
                    .toList();
            createFallbackTriggers(session, table, unguarded);
            unguarded.forEach(trigger -> dropTrigger(session, trigger));
            replaceFallbackTriggers(session, table);
        } finally {
            if (session.isOpen()) {
                session.update("UNLOCK TABLES");
            }
        }
    }

    private static void lockTable(AdminConnection session, String table) {
        try {
            session.update("LOCK TABLES " + SqlQuoting.quote(table) + " WRITE");
        } catch (MysqlException e) {
            throw RingshiftException.refused(
                    ErrorCodes.of(e),
                    "The table " + table + " could not be locked to guard its triggers. " + e.getMessageWithoutRemedy()
                            + (e.is(ErrorCategory.CONTENTION)
                                    ? " Then run the command again."
                                    : " The account needs the LOCK TABLES privilege."));
        }
    }

    private static void createFallbackTriggers(
            AdminConnection session, String table, List<TriggerDefinition> unguarded) {
        for (TriggerDefinition trigger : unguarded) {
            if (!TriggerGuard.isGuarded(TriggerGuard.wrapTrigger(trigger))) {
                throw RingshiftException.refused(
                        ErrorCode.UNSUPPORTED_SCHEMA,
                        "The body of the trigger " + trigger.name()
                                + " cannot be parsed reliably, so it cannot be guarded. Put the statement of each of"
                                + " its handlers between BEGIN and END.");
            }
        }
        try {
            unguarded.forEach(trigger -> buildFallbackTrigger(trigger).create(session));
        } catch (MysqlException e) {
            if (e.is(ErrorCategory.CONNECTION)) {
                throw e;
            }
            replaceFallbackTriggers(session, table);
            throw RingshiftException.refused(
                    ErrorCode.PRIVILEGE_MISSING,
                    "The triggers of " + table
                            + " cannot be recreated, so they are unchanged. " + e.getMessageWithoutRemedy()
                            + " Use an account that may create them with their definers, or wrap"
                            + " each body in " + TriggerGuard.GUARD_PREFIX_SQL + " ... END IF yourself.");
        }
    }

    /** Returns the fallback for {@code trigger}, ordered immediately after it. */
    static TriggerDefinition buildFallbackTrigger(TriggerDefinition trigger) {
        String name = HexFormat.of().withUpperCase().formatHex(trigger.name().getBytes(UTF_8));
        String hash = Hashing.sha256().hashString(name, UTF_8).toString();
        return trigger.withNameAndTable(FALLBACK_PREFIX + hash.substring(0, 16), trigger.table())
                .withBody(buildFollowsClause(trigger)
                        + FALLBACK_BODY_TEMPLATE.formatted(
                                name, TriggerGuard.wrapTrigger(trigger).body()));
    }

    /** Drops each fallback trigger, after creating the guarded trigger if the original is missing. */
    private static void replaceFallbackTriggers(AdminConnection session, String table) {
        List<TriggerDefinition> triggers = TriggerDefinition.readForTable(session, table);
        for (TriggerDefinition fallback : triggers) {
            Matcher parts = FALLBACK_BODY_PATTERN.matcher(fallback.body());
            if (fallback.name().startsWith(FALLBACK_PREFIX) && parts.matches()) {
                String name = new String(HexFormat.of().parseHex(parts.group(1)), UTF_8);
                if (triggers.stream().noneMatch(trigger -> trigger.name().equals(name))) {
                    fallback.withNameAndTable(name, table)
                            .withBody(buildFollowsClause(fallback) + parts.group(2))
                            .create(session);
                }
                dropTrigger(session, fallback);
            }
        }
    }

    private static String buildFollowsClause(TriggerDefinition trigger) {
        return "FOLLOWS " + SqlQuoting.quote(trigger.name()) + " ";
    }

    private static void dropTrigger(AdminConnection session, TriggerDefinition trigger) {
        session.update("DROP /* ringshift */ TRIGGER " + SqlQuoting.quote(trigger.name()));
    }
}

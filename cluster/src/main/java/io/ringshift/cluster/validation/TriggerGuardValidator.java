package io.ringshift.cluster.validation;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Grants;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.Optional;

/** Validates that every trigger on a sharded table is wrapped in the {@link TriggerGuard}. */
public final class TriggerGuardValidator {
    private TriggerGuardValidator() {}

    public static List<ValidationIssue> check(List<TriggerDefinition> triggers) {
        return triggers.stream()
                .filter(trigger -> !TriggerGuard.isGuarded(trigger))
                .map(trigger -> ValidationIssue.blocksAdd(
                        "The trigger " + trigger.name() + " on " + trigger.table()
                                + " would fire again for rows that move.",
                        "Run 'table add' with --guard-triggers, or wrap its whole body in "
                                + TriggerGuard.GUARD_PREFIX_SQL + " ... END IF."))
                .toList();
    }

    /** Without the privilege, the server shows no triggers, and a table would seem to have none. */
    public static Optional<ValidationIssue> checkTriggerPrivilege(AdminConnection session, Shard shard) {
        String database = MysqlUrl.parse(shard.url()).database();
        return Grants.ofCurrentUser(session, database).hasDatabasePrivilege("TRIGGER")
                ? Optional.empty()
                : Optional.of(ValidationIssue.blocksAdd(
                        "The account cannot see the triggers of " + database + ".",
                        "Run: GRANT TRIGGER ON " + SqlQuoting.quote(database) + ".* TO "
                                + Grants.readCurrentAccount(session)));
    }
}

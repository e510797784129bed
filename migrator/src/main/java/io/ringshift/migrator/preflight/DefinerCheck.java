package io.ringshift.migrator.preflight;

import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.preflight.ServerVariables;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.Grants;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.TriggerDefinition;
import java.util.Optional;

/** Checks that the account can create a trigger on a target, and that the trigger's definer can execute it there. */
final class DefinerCheck {
    private static final int NO_SUCH_ACCOUNT = 1141;

    private DefinerCheck() {}

    static Optional<ValidationIssue> check(AdminConnection session, ServerVariables server, TriggerDefinition trigger) {
        Grants operatorGrants = server.grants();
        String definer = SqlQuoting.quoteAccount(trigger.definer());
        String subject = "The trigger " + trigger.name();
        // MySQL 8.2 split SET_USER_ID, and added SET_ANY_DEFINER.
        boolean setsDefiner = operatorGrants.hasGlobalPrivilege("SUPER", "SET_USER_ID", "SET_ANY_DEFINER");
        Optional<ValidationIssue> creationIssue = checkCanCreateTriggers(server, subject);
        if (creationIssue.isPresent()) {
            return creationIssue;
        }
        if (definer.equals(server.account())) {
            return Optional.empty();
        }
        subject += " has the definer " + definer;
        if (!setsDefiner) {
            return createIssue(
                    subject + ", which the account may not use.",
                    "Grant SET_ANY_DEFINER (before MySQL 8.2, SET_USER_ID) to " + server.account() + ".");
        }
        try {
            Grants definerGrants = Grants.of(session, definer, server.getDatabase());
            if (definerGrants.hasGlobalPrivilege("SYSTEM_USER") && !operatorGrants.hasGlobalPrivilege("SYSTEM_USER")) {
                return createIssue(
                        subject + ", a system account.", "Run: GRANT SYSTEM_USER ON *.* TO " + server.account());
            }
            return definerGrants.hasDatabasePrivilege("TRIGGER") || definerGrants.hasRoles()
                    ? Optional.empty()
                    : createIssue(
                            subject + ", which lacks the privileges to run it on this server.",
                            "Grant that account TRIGGER, and what the trigger needs, on "
                                    + SqlQuoting.quote(server.getDatabase()) + ".*.");
        } catch (MysqlException e) {
            if (e.getSqlException().getErrorCode() == NO_SUCH_ACCOUNT) {
                return createIssue(
                        subject + ", an account that does not exist on this server.",
                        "Create it, with the same grants.");
            }
            if (e.is(ErrorCategory.PRIVILEGE)) {
                return createIssue(
                        subject + ", which the account may not look up.",
                        "Run: GRANT SELECT ON mysql.* TO " + server.account());
            }
            throw e;
        }
    }

    static Optional<ValidationIssue> checkCanCreateTriggers(ServerVariables server, String subject) {
        return !server.grants().hasGlobalPrivilege("SUPER", "SET_USER_ID")
                        && server.isOn("log_bin")
                        && !server.isOn("log_bin_trust_function_creators")
                ? createIssue(
                        subject + " cannot be created: the server lets only accounts with SUPER create triggers.",
                        "Run: SET PERSIST log_bin_trust_function_creators = ON")
                : Optional.empty();
    }

    private static Optional<ValidationIssue> createIssue(String problem, String remedy) {
        return Optional.of(ValidationIssue.blocksMove(problem, remedy));
    }
}

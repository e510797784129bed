package io.ringshift.connectors.mysql.preflight;

import io.ringshift.admin.ShardIdentityValidator;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Grants;
import io.ringshift.ring.Shard;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/** Global variables and grants of a shard's server. The shard's database need not exist. */
public record ServerVariables(
        Shard shard, Map<String, String> variables, Grants grants, String account, boolean hasDatabase) {
    public static ServerVariables read(AdminConnection session, Shard shard) {
        Map<String, String> variables = new HashMap<>();
        session.queryList(
                        "SHOW GLOBAL VARIABLES",
                        row -> Map.entry(row.getString(1), Objects.requireNonNullElse(row.getString(2), "")))
                .forEach(variable -> variables.put(variable.getKey(), variable.getValue()));
        return new ServerVariables(
                shard,
                variables,
                Grants.ofCurrentUser(session, ShardIdentityValidator.getDatabaseName(shard)),
                Grants.readCurrentAccount(session),
                ShardIdentityValidator.databaseExists(session, shard));
    }

    /** A global variable; empty if this version has none of that name. */
    public String getVariable(String variable) {
        return variables.getOrDefault(variable, "");
    }

    public long getLong(String variable) {
        return Long.parseLong(variables.getOrDefault(variable, "0"));
    }

    public boolean isOn(String variable) {
        return getVariable(variable).equals("ON");
    }

    public String getDatabase() {
        return ShardIdentityValidator.getDatabaseName(shard);
    }
}

package io.ringshift.query.execute;

import com.google.common.base.Splitter;
import io.ringshift.query.backend.SessionVariableApplier;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.session.SystemVariables;
import io.ringshift.query.sql.SetStatement;
import io.ringshift.query.sql.TokenizedStatement;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Selects the changes of a session that a server would report to its client, by the {@code session_track_} variables. */
public record SessionTracker(ClientSession session) {
    private static final String CONNECTION_CHARSET = "character_set_connection";

    public boolean tracksDatabase() {
        return "ON".equals(findValue("session_track_schema"));
    }

    /** Returns the new value of each tracked variable that {@code set}, a {@code SET} that has succeeded, assigns. */
    public Map<String, String> findAssignedVariables(TokenizedStatement set) throws QueryException {
        List<String> trackedNames = Splitter.on(',')
                .trimResults()
                .splitToList(String.valueOf(findValue("session_track_system_variables"))
                        .toLowerCase(Locale.ROOT));
        Map<String, String> values = new LinkedHashMap<>();
        for (String name : listAssignedNames(set)) {
            String value = trackedNames.contains(name) || trackedNames.contains("*") ? findValue(name) : null;
            if (value != null) {
                values.put(name, value);
            }
        }
        return values;
    }

    private static List<String> listAssignedNames(TokenizedStatement set) throws QueryException {
        if (set.getToken(1).is("TRANSACTION")) {
            return List.of();
        } else if (set.getToken(1).is("SESSION", "LOCAL") && set.getToken(2).is("TRANSACTION")) {
            return List.of(SessionVariableApplier.ISOLATION, SessionValues.READ_ONLY);
        }
        List<String> names = new ArrayList<>();
        for (SetStatement.Item item : SetStatement.parseItems(set)) {
            if (item.name().isEmpty()) {
                names.addAll(
                        List.of(SystemVariables.CLIENT_CHARSET, CONNECTION_CHARSET, SystemVariables.RESULTS_CHARSET));
            } else if (item.kind() != SetStatement.Kind.USER_VARIABLE) {
                names.add(item.name());
            }
        }
        return names;
    }

    private @Nullable String findValue(String name) {
        Router router = session.getRouter();
        if (name.equals(CONNECTION_CHARSET)) {
            return router.defaults
                    .getCollation(String.valueOf(findValue(SystemVariables.CONNECTION_COLLATION)))
                    .charset();
        }
        String virtualValue = new SessionValues(session).formatShownValue(name);
        Object realValue = session.getState().getSystemVariables().real().get(name);
        return virtualValue != null
                ? virtualValue
                : realValue != null
                        ? realValue.toString()
                        : router.homeSettings.values().get(name);
    }
}

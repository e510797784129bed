package io.ringshift.query.execute;

import io.ringshift.mysql.SessionSettings;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.SystemTimeZone;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.backend.SessionVariableApplier;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.result.QueryResult;
import io.ringshift.query.result.Warning;
import io.ringshift.query.scatter.Volatility;
import io.ringshift.query.session.RestrictedVariables;
import io.ringshift.query.session.ServerDefaults;
import io.ringshift.query.session.SystemVariables;
import io.ringshift.query.session.UserValue;
import io.ringshift.query.session.UserVariables;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.SetStatement;
import io.ringshift.query.sql.SetStatement.Item;
import io.ringshift.query.sql.SetStatement.Kind;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.StatementValidator;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.query.sql.VariableUsage;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.StringJoiner;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Runs {@code SET} for one session. As on one server, every expression sees the values from before the statement, and an
 * error changes nothing:
 *
 * <ol>
 *   <li>a routed query evaluates the values of user variables, and other expressions that are not constant;
 *   <li>the home server assigns the system variables, from which their values are read back;
 *   <li>the session stores all values.
 * </ol>
 */
final class SetStatementHandler {
    private static final String TEMPORARY_PREFIX = StatementValidator.INTERNAL_TABLE_PREFIX + "set_";
    private static final Map<String, Boolean> BOOLEAN_VALUES =
            Map.of("1", true, "ON", true, "TRUE", true, "0", false, "OFF", false, "FALSE", false);

    /** The functions that clients apply to system variables, and whose results depend only on their arguments. */
    private static final Set<String> PURE_FUNCTIONS =
            Set.of("CONCAT", "CONCAT_WS", "REPLACE", "IF", "IFNULL", "NULLIF");

    private static final Set<String> TRANSACTION_VARIABLES =
            Set.of(SessionValues.AUTOCOMMIT, SessionValues.READ_ONLY, SessionVariableApplier.ISOLATION);

    /** The variables that hold the outcome of assigning each of these. */
    private static final Map<String, List<String>> AFFECTED_VARIABLES = Map.of(
            "",
                    List.of(
                            SystemVariables.CLIENT_CHARSET,
                            SystemVariables.RESULTS_CHARSET,
                            SystemVariables.CONNECTION_COLLATION),
            "character_set_connection", List.of(SystemVariables.CONNECTION_COLLATION),
            "character_set_server", List.of("collation_server"),
            "identity", List.of("last_insert_id"),
            "max_join_size", List.of("max_join_size", "sql_big_selects"));

    private final ClientSession session;
    private final SessionState state;
    private final BoundStatement statement;
    private final TokenizedStatement text;
    private final ExecutionContext execution;
    private final List<Warning> warnings = new ArrayList<>(0);

    SetStatementHandler(ClientSession session, BoundStatement statement, ExecutionContext execution) {
        this.session = session;
        this.state = session.getState();
        this.statement = statement;
        this.text = statement.text();
        this.execution = execution;
    }

    QueryResult run() throws QueryException {
        StatementValidator.requireSingleStatement(text);
        int first = text.getToken(1).is("SESSION", "LOCAL") ? 2 : 1;
        if (text.getToken(first).is("TRANSACTION")) {
            setTransactionCharacteristics(first == 2, text.splitItems(first + 1, text.size()));
            return QueryResult.EMPTY;
        }
        List<Item> items = SetStatement.parseItems(text);
        Boolean autoCommit = items.size() == 1 ? findAutoCommitValue(items.get(0)) : null;
        if (autoCommit != null) {
            session.setAutoCommit(autoCommit);
            return QueryResult.EMPTY;
        }
        Map<Item, @Nullable UserValue> evaluated =
                evaluate(items.stream().filter(this::needsQuery).toList());
        Map<String, @Nullable UserValue> userValues = new HashMap<>();
        List<Item> systemItems = new ArrayList<>();
        for (Item item : items) {
            if (item.kind() == Kind.USER_VARIABLE) {
                userValues.put(item.name(), evaluated.get(item));
            } else if (!restartsClock(item)) {
                systemItems.add(item);
            }
        }
        UserVariables userVariables = userValues.isEmpty()
                ? state.getUserVariables()
                : state.getUserVariables().withValues(userValues);
        if (!systemItems.isEmpty()) {
            storeSystemValues(systemItems, assignOnServer(systemItems, evaluated));
        }
        state.setUserVariables(userVariables);
        return QueryResult.of(0, warnings);
    }

    private void setTransactionCharacteristics(boolean isSessionScope, List<Span> items) throws QueryException {
        for (Span item : items) {
            String words = IntStream.range(item.from(), item.to())
                    .mapToObj(i -> text.getToken(i).word())
                    .collect(Collectors.joining("-"));
            String level = words.replace("ISOLATION-LEVEL-", "");
            if (words.equals("READ-ONLY") || words.equals("READ-WRITE")) {
                session.setReadOnly(words.equals("READ-ONLY"), isSessionScope);
            } else if (ClientSession.ISOLATION_LEVELS.contains(level)) {
                session.setIsolation(level, isSessionScope);
            } else {
                throw new UnsupportedStatementException(
                        "SET TRANSACTION supports only ISOLATION LEVEL, READ ONLY or READ WRITE.");
            }
        }
    }

    /** Clients switch auto-commit mode for every transaction, which needs no server. */
    private @Nullable Boolean findAutoCommitValue(Item item) {
        return (item.kind() != Kind.USER_VARIABLE && item.name().equals(SessionValues.AUTOCOMMIT))
                ? BOOLEAN_VALUES.get(readSingleToken(item.value()))
                : null;
    }

    private boolean restartsClock(Item item) {
        return item.name().equals("timestamp") && Set.of("DEFAULT", "0").contains(readSingleToken(item.value()));
    }

    /** Returns a keyword or a value in upper case; empty for a longer expression. */
    private String readSingleToken(Span value) {
        SqlToken token = text.getToken(value.from());
        return !value.isSingle()
                ? ""
                : token.isValue() ? statement.getValue(value).toString().toUpperCase(Locale.ROOT) : token.word();
    }

    private boolean needsQuery(Item item) {
        return item.kind() == Kind.USER_VARIABLE
                || (!item.name().isEmpty()
                        && !isUserVariable(item.value())
                        && text.anyMatch(item.value(), this::isVolatile));
    }

    private boolean isUserVariable(Span value) {
        return value.isSingle() && text.getToken(value.from()).kind() == SqlToken.Kind.USER_VARIABLE;
    }

    /** Whether the token's value depends on more than the statement's text and the session's system variables. */
    private boolean isVolatile(int index) {
        SqlToken token = text.getToken(index);
        return switch (token.kind()) {
            case USER_VARIABLE, PARAMETER -> true;
            case SYSTEM_VARIABLE -> SetStatement.getSessionVariableName(token).equals("timestamp");
            case WORD, NAME ->
                token.is("SELECT", "TABLE", "VALUES")
                        || Volatility.readsClock(text, index)
                        || (text.getToken(index + 1).is("(") && !token.isAnyOf(PURE_FUNCTIONS));
            default -> false;
        };
    }

    /** Selects the items' expressions into temporary variables, since a server assigns those one by one. */
    private Map<Item, @Nullable UserValue> evaluate(List<Item> items) throws QueryException {
        Map<Item, @Nullable UserValue> values = new HashMap<>();
        if (items.isEmpty()) {
            return values;
        }
        SqlRewriter source = new SqlRewriter(statement);
        List<String> names = IntStream.range(0, items.size())
                .mapToObj(i -> TEMPORARY_PREFIX + i)
                .toList();
        ShardStatement query = ShardStatement.fillTemplate(
                "SELECT $0 INTO $1",
                ShardStatement.join(
                        ", ",
                        items.stream()
                                .map(item -> ShardStatement.fillTemplate("($0)", source.build(item.value())))
                                .toList()),
                ShardStatement.of(names.stream().map(UserVariables::toSql).collect(Collectors.joining(", "))));
        try {
            warnings.addAll(new SessionStateRunner(session)
                    .run(session.getPlanCache().bind(query), execution)
                    .warnings());
            for (int i = 0; i < items.size(); i++) {
                values.put(items.get(i), state.getUserVariables().getAssignedValue(names.get(i)));
            }
        } finally {
            state.setUserVariables(state.getUserVariables().without(names));
        }
        return values;
    }

    private Map<String, Object> assignOnServer(List<Item> items, Map<Item, @Nullable UserValue> evaluated)
            throws QueryException {
        StringJoiner sql = new StringJoiner(", ", "SET ", "");
        Set<String> names = new HashSet<>();
        for (Item item : items) {
            sql.add(
                    item.name().isEmpty()
                            ? text.getSourceText(item.value())
                            : "@@session." + item.name() + " = " + formatValue(item, evaluated));
            names.addAll(AFFECTED_VARIABLES.getOrDefault(item.name(), List.of(item.name())));
        }
        boolean isPoolable = names.stream()
                .noneMatch(name -> state.getSystemVariables().virtual().containsKey(name)
                        || TRANSACTION_VARIABLES.contains(name)
                        || name.equals(LastInsertId.VARIABLE)
                        || RestrictedVariables.isRestricted(name));
        SystemVariableEvaluator.Outcome outcome =
                session.getRouter().variableEvaluator.evaluate(session, sql.toString(), names, isPoolable);
        warnings.addAll(outcome.warnings());
        return new HashMap<>(outcome.values());
    }

    private String formatValue(Item item, Map<Item, @Nullable UserValue> evaluated) throws QueryException {
        if (evaluated.containsKey(item)) {
            return Objects.toString(evaluated.get(item), "NULL");
        } else if (isUserVariable(item.value())) {
            return Objects.toString(
                    state.getUserVariables()
                            .getValue(VariableUsage.getName(
                                    text.getToken(item.value().from()))),
                    "NULL");
        }
        SqlRewriter rewrite = new SqlRewriter(statement);
        new SessionValues(session).addEdits(text, item.value(), Set.of(), rewrite);
        return rewrite.build(item.value()).sql();
    }

    /** Everything that can be rejected precedes the first change. */
    private void storeSystemValues(List<Item> items, Map<String, Object> values) throws QueryException {
        Object autoCommit = values.remove(SessionValues.AUTOCOMMIT);
        Object readOnly = values.remove(SessionValues.READ_ONLY);
        Object isolation = values.remove(SessionVariableApplier.ISOLATION);
        Object lastInsertId = values.remove(LastInsertId.VARIABLE);
        boolean isReadOnlyUnscoped = isUnscoped(items, SessionValues.READ_ONLY);
        boolean isIsolationUnscoped = isUnscoped(items, SessionVariableApplier.ISOLATION);
        if (isReadOnlyUnscoped || isIsolationUnscoped) {
            session.requireNoOpenTransaction();
        }
        if (SystemTimeZone.NAME.equals(values.get(SessionSettings.TIME_ZONE))) {
            values.put(SessionSettings.TIME_ZONE, resolveSystemTimeZone());
        }
        int resultsCollationId = resolveResultsCollation(items, values);
        state.setSystemVariables(state.getSystemVariables()
                .withValues(
                        values,
                        resultsCollationId,
                        session.getRouter().homeSettings.values()));
        if (lastInsertId instanceof Number id) {
            state.lastInsertId.setValue(id.longValue());
        }
        if (autoCommit != null) {
            session.setAutoCommit(autoCommit.toString().equals("1"));
        }
        if (readOnly != null) {
            session.setReadOnly(readOnly.toString().equals("1"), !isReadOnlyUnscoped);
        }
        if (isolation != null) {
            session.setIsolation(isolation.toString(), !isIsolationUnscoped);
        }
    }

    private static boolean isUnscoped(List<Item> items, String name) {
        return items.stream()
                .anyMatch(item ->
                        item.kind() == Kind.UNSCOPED_VARIABLE && item.name().equals(name));
    }

    /** Validates the connection's new collation, and returns the ID of the results' collation. */
    private int resolveResultsCollation(List<Item> items, Map<String, Object> values) throws QueryException {
        ServerDefaults defaults = session.getRouter().defaults;
        Object resultsCharset = values.get(SystemVariables.RESULTS_CHARSET);
        if (values.get(SystemVariables.CONNECTION_COLLATION) instanceof String name) {
            ServerDefaults.Collation collation = defaults.getCollation(name);
            ServerDefaults.requireAsciiCompatible("character_set_connection", collation.charset());
            if (collation.charset().equals(resultsCharset)
                    && items.stream().anyMatch(item -> item.kind() == Kind.NAMES)) {
                return collation.id();
            }
        }
        return resultsCharset == null
                ? session.getSystemVariables().resultsCollationId()
                : defaults.getDefaultCollationId(resultsCharset);
    }

    /** Returns a value of {@code time_zone} that selects the home shard's system time zone on every shard. */
    private String resolveSystemTimeZone() throws UnsupportedStatementException {
        Router router = session.getRouter();
        String fixedOffset = router.homeSettings.systemTimeZone().fixedOffset();
        if (fixedOffset != null) {
            return fixedOffset;
        }
        if (router.homeSettings.usesSystemTimeZone()) {
            // Each connection has verified that its server has the same system time zone.
            return SystemTimeZone.NAME;
        }
        throw new UnsupportedStatementException(
                "SET time_zone to SYSTEM is rejected, because the shards' system time zones may differ."
                        + " Name the time zone, or add sessionVariables=time_zone=SYSTEM to the URL.");
    }
}

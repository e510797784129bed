package io.ringshift.query.plan;

import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.SqlLexer;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Finds the named-lock functions that a statement may call through routines and triggers. These run on a pooled
 * connection, which outlives the session and holds the lock of its registration.
 */
public final class ProgramLocks {
    private static final Pattern LOCK_FUNCTION = Pattern.compile("(?i)GET_LOCK|RELEASE_ALL_LOCKS");
    private static final List<String> FUNCTIONS = List.of("GET_LOCK", "RELEASE_LOCK", "RELEASE_ALL_LOCKS");

    private final SchemaCatalog catalog;

    /** The readable bodies. Empty if none calls {@code GET_LOCK} or {@code RELEASE_ALL_LOCKS}. */
    private final Map<String, TokenizedStatement> tokensByBody = new HashMap<>();

    ProgramLocks(SchemaCatalog catalog) {
        this.catalog = catalog;
        List<String> bodies = Stream.concat(
                        catalog.routines().values().stream().flatMap(List::stream),
                        catalog.triggers().values().stream()
                                .flatMap(List::stream)
                                .map(SchemaCatalog.Trigger::body))
                .toList();
        if (bodies.stream().anyMatch(body -> LOCK_FUNCTION.matcher(body).find())) {
            bodies.forEach(this::addBody);
        }
    }

    private void addBody(String body) {
        try {
            tokensByBody.put(
                    body,
                    SqlLexer.tokenize(
                            body, catalog.getDialect(), catalog.server().executableComments()));
        } catch (QueryException ignored) {
            // The account may not read the definition, for which IndirectAccessAnalyzer rejects the statement.
        }
    }

    /** Also applies before the first cutover, whose barrier depends on the registrations too. */
    void validate(TokenizedStatement text, StatementPlan plan, TableResolver tables)
            throws UnsupportedStatementException {
        if (tokensByBody.isEmpty() || plan.effect() == StatementPlan.Effect.DEFINE) {
            return;
        }
        List<String> bodies = findCalledBodies(text);
        if (plan.effect() == StatementPlan.Effect.WRITE) {
            bodies.addAll(findTriggerBodies(tables.toPhysicalName(plan.writtenName())));
        }
        Set<String> functions = findFunctions(bodies);
        if (functions.contains("RELEASE_ALL_LOCKS")) {
            throw new UnsupportedStatementException("A routine or trigger of this statement calls RELEASE_ALL_LOCKS(),"
                    + " which would hide its connection from a rebalance. Release each lock by its name.");
        } else if (functions.contains("GET_LOCK") && !functions.contains("RELEASE_LOCK")) {
            throw new UnsupportedStatementException("A routine or trigger of this statement calls GET_LOCK() but not"
                    + " RELEASE_LOCK(), so the lock would stay on a pooled connection. Call GET_LOCK() from the"
                    + " application.");
        }
    }

    /** Whether the routines of {@code call} may take a named lock. */
    public boolean mayAcquireLock(TokenizedStatement call) {
        return !tokensByBody.isEmpty() && findFunctions(findCalledBodies(call)).contains("GET_LOCK");
    }

    private Set<String> findFunctions(List<String> initialBodies) {
        Set<String> functions = new HashSet<>();
        Set<String> visitedBodies = new HashSet<>();
        Deque<String> pendingBodies = new ArrayDeque<>(initialBodies);
        while (!pendingBodies.isEmpty()) {
            String body = pendingBodies.remove();
            TokenizedStatement text = tokensByBody.get(body);
            if (text == null || !visitedBodies.add(body)) {
                continue;
            }
            FUNCTIONS.stream()
                    .filter(name -> text.anyMatch(i -> text.isCallAt(i, name)))
                    .forEach(functions::add);
            pendingBodies.addAll(findCalledBodies(text));
            if (text.anyMatch(i -> IndirectAccessAnalyzer.startsWrite(text, i))) {
                for (int i = 0; i < text.size(); i++) {
                    pendingBodies.addAll(findTriggerBodies(text.getToken(i).text()));
                }
            }
        }
        return functions;
    }

    private List<String> findCalledBodies(TokenizedStatement text) {
        List<String> bodies = new ArrayList<>();
        for (int i = 0; i < text.size(); i++) {
            if (IndirectAccessAnalyzer.mayCallRoutine(text, i)) {
                bodies.addAll(catalog.getRoutineBodies(
                        IndirectAccessAnalyzer.getQualifier(text, i),
                        text.getToken(i).text()));
            }
        }
        return bodies;
    }

    private List<String> findTriggerBodies(String physicalTable) {
        return catalog.triggers().getOrDefault(catalog.foldName(physicalTable), List.of()).stream()
                .map(SchemaCatalog.Trigger::body)
                .toList();
    }
}

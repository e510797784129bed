package io.ringshift.query.plan;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.Multimap;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.SqlLexer;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.VariableUsage;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;

/**
 * Finds the user variables that a statement may use through routines, views and triggers. Objects are matched by their
 * unqualified names in lower case, so the result may have too many variables.
 *
 * @param byCalledName the variables of each routine and view
 * @param byWrittenName those of each routine and view, and of each table's triggers
 */
public record ProgramVariables(Map<String, VariableUsage> byCalledName, Map<String, VariableUsage> byWrittenName) {
    static ProgramVariables of(SchemaCatalog catalog) {
        Multimap<String, String> bodies = ArrayListMultimap.create();
        catalog.routines().forEach((name, definitions) -> bodies.putAll(toKey(name), definitions));
        catalog.views().forEach((name, definitions) -> bodies.putAll(toKey(name), definitions));
        Map<String, VariableUsage> byCalledName = resolveUsage(bodies, catalog);
        catalog.triggers()
                .forEach((table, triggers) -> triggers.forEach(trigger -> bodies.put(toKey(table), trigger.body())));
        Map<String, VariableUsage> byWrittenName = resolveUsage(bodies, catalog);
        // A function can write a table, and so fire its triggers.
        catalog.routines().keySet().stream()
                .map(ProgramVariables::toKey)
                .filter(byWrittenName::containsKey)
                .forEach(name -> byCalledName.put(name, byWrittenName.getOrDefault(name, VariableUsage.NONE)));
        return new ProgramVariables(byCalledName, byWrittenName);
    }

    private static String toKey(String qualifiedName) {
        return qualifiedName.substring(qualifiedName.indexOf('.') + 1).toLowerCase(Locale.ROOT);
    }

    /** Adds to each object the variables of the objects that it names, until nothing changes. */
    private static Map<String, VariableUsage> resolveUsage(Multimap<String, String> bodies, SchemaCatalog catalog) {
        Map<String, VariableUsage> usageByName = new HashMap<>();
        boolean changed = bodies.values().stream().anyMatch(body -> body.contains("@"));
        while (changed) {
            changed = false;
            for (Map.Entry<String, String> body : bodies.entries()) {
                VariableUsage previous = usageByName.getOrDefault(body.getKey(), VariableUsage.NONE);
                VariableUsage usage = previous.plus(analyzeBody(body.getValue(), usageByName, catalog));
                if (!usage.equals(previous)) {
                    usageByName.put(body.getKey(), usage);
                    changed = true;
                }
            }
        }
        return usageByName;
    }

    private static VariableUsage analyzeBody(
            String body, Map<String, VariableUsage> usageByName, SchemaCatalog catalog) {
        try {
            TokenizedStatement text = SqlLexer.tokenize(body, catalog.getDialect());
            return VariableUsage.ofProgram(text).plus(collectUsage(text, usageByName));
        } catch (QueryException e) {
            // The account may not read the definition.
            return VariableUsage.NONE;
        }
    }

    private static VariableUsage collectUsage(TokenizedStatement text, Map<String, VariableUsage> usageByName) {
        VariableUsage usage = VariableUsage.NONE;
        for (int i = 0; !usageByName.isEmpty() && i < text.size(); i++) {
            SqlToken token = text.getToken(i);
            if (token.isName()) {
                usage = usage.plus(usageByName.getOrDefault(token.text().toLowerCase(Locale.ROOT), VariableUsage.NONE));
            }
        }
        return usage;
    }

    /** Returns at once if no stored program has a user variable. */
    public VariableUsage findUsage(TokenizedStatement statement) {
        return byWrittenName.isEmpty()
                ? VariableUsage.NONE
                : collectUsage(statement, statement.isQuery() ? byCalledName : byWrittenName);
    }
}

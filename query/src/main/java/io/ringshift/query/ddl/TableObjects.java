package io.ringshift.query.ddl;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlTokens;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * One shard's definition of a registered table, and the names that its constraints, indexes and triggers have there.
 * Each {@code find} method takes a logical name, and returns the name to use on this shard.
 *
 * @param definition as SHOW CREATE TABLE prints it; empty if the table does not exist
 * @param triggers without ringshift's own
 */
public record TableObjects(Shard shard, String physicalTable, String definition, List<String> triggers) {
    /** Changes the session variables of {@code connection}, because they affect how the definition is printed. */
    public static TableObjects read(AdminConnection connection, Shard shard, TableRule table) {
        String physical = shard.getPhysicalName(table.name());
        connection.update("SET sql_mode = '', time_zone = '+00:00', sql_quote_show_create = ON");
        try {
            String definition = connection
                    .queryTextRows("SHOW CREATE TABLE " + SqlQuoting.quote(physical))
                    .get(0)
                    .get(1);
            List<String> triggers = connection
                    .queryTextRows(
                            "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()"
                                    + " AND event_object_table = " + SqlQuoting.toStringLiteral(physical)
                                    + " ORDER BY 1")
                    .stream()
                    .map(row -> row.get(0))
                    .filter(name -> !name.startsWith(TableRule.INTERNAL_PREFIX))
                    .toList();
            return new TableObjects(shard, physical, definition, triggers);
        } catch (MysqlException e) {
            if (e.is(ErrorCategory.NO_TABLE)) {
                return new TableObjects(shard, physical, "", List.of());
            }
            throw e;
        }
    }

    public boolean exists() {
        return !definition.isEmpty();
    }

    /** Shards number their unnamed constraints independently, so a constraint is matched with the home shard's by its definition. */
    String findConstraint(String name, TableObjects home) {
        Map<String, List<String>> homeConstraints = home.readConstraints();
        String homeName = home.findLogical(homeConstraints.keySet(), name).orElse(null);
        if (homeName == null) {
            return name;
        }
        Map<String, List<String>> constraints = readConstraints();
        List<String> equalConstraints = constraints.keySet().stream()
                .filter(candidate ->
                        homeConstraints.getOrDefault(homeName, List.of()).equals(constraints.get(candidate)))
                .toList();
        return findCounterpart(equalConstraints, homeName, home)
                .or(() -> equalConstraints.stream().findFirst())
                .or(() -> findCounterpart(constraints.keySet(), homeName, home))
                .orElse(name);
    }

    /** Only the index that the server has created for a foreign key has a suffix, from that key's name. */
    String findIndex(String name, TableObjects home) {
        List<String> indexes = readElements()
                .filter(element -> element.get(0).is("KEY") || element.get(1).is("KEY"))
                .map(element -> element.get(element.indexOf("KEY") + 1).getIdentifier())
                .toList();
        return indexes.stream().anyMatch(name::equalsIgnoreCase)
                ? name
                : findCounterpart(indexes, name, home).orElse(name);
    }

    /** A trigger that is not found gets the name that it would have, because the plain name may be another shard's. */
    String findTrigger(String name, TableObjects home) {
        return findCounterpart(triggers, home.findLogical(home.triggers, name).orElse(name), home)
                .orElse(shard.mapObjectName(name, ""));
    }

    private Optional<String> findLogical(Collection<String> names, String logicalName) {
        return names.stream()
                .filter(name -> shard.toLogicalObjectName(name, physicalTable).equalsIgnoreCase(logicalName))
                .findFirst();
    }

    private Optional<String> findCounterpart(Collection<String> names, String homeName, TableObjects home) {
        String logicalName = home.shard.toLogicalObjectName(homeName, home.physicalTable);
        return Stream.of(shard.mapObjectName(homeName, home.shard.suffix()), shard.mapObjectName(logicalName, ""))
                .flatMap(expected -> names.stream().filter(expected::equalsIgnoreCase))
                .findFirst()
                .or(() -> findLogical(names, logicalName));
    }

    /** Returns the tokens of each foreign key and check constraint by its name, without suffixes and character set introducers. */
    private Map<String, List<String>> readConstraints() {
        Map<String, List<String>> constraints = new LinkedHashMap<>();
        readElements()
                .filter(element -> element.get(0).is("CONSTRAINT"))
                .forEach(element -> constraints.put(
                        element.get(1).text(),
                        IntStream.range(2, element.size())
                                .filter(i -> !element.get(i).word().startsWith("_"))
                                .mapToObj(i -> element.get(i - 1).is("REFERENCES")
                                        ? Shard.removeSuffix(element.get(i).text(), shard.suffix())
                                        : element.getSource(i))
                                .toList()));
        return constraints;
    }

    private Stream<SqlTokens> readElements() {
        SqlTokens tokens = SqlTokens.of(definition);
        int open = tokens.indexOf("(");
        return open < 0
                ? Stream.empty()
                : tokens.slice(open + 1, tokens.findClosingParenthesis(open)).split(",").stream();
    }
}

package io.ringshift.router;

import com.google.common.base.Splitter;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;

/** Generates joins and subqueries off the shard key, over the tables of {@link DifferentialFixture}. */
final class RandomJoins {
    private static final List<Table> TABLES = List.of(
            new Table("users", "user_id", "user_id friend", "name nick city country", "born"),
            new Table("orders", "id", "id user_id amount", "token status note", "placed"),
            new Table("items", "order_id", "order_id user_id quantity line", "sku", "quantity"),
            new Table("coupons", "id", "id user_id percent", "percent", "percent"),
            new Table("paid", "id", "id buyer", "amount", "amount"));
    private static final List<String> NUMBERS =
            List.of("1", "2", "5", "7", "10", "12", "17", "'2'", "5.0", "'7x'", "1e1", "NULL", "0");
    private static final List<String> TEXTS =
            List.of("'ann'", "'bob'", "'ss'", "'a '", "'de'", "'a1'", "'paid'", "''", "0", "x'61'", "'zug'");

    private final Random random;
    private int aliasCount;

    /** {@code id} is an integer column, and the others list column names. */
    private record Table(String name, String id, String numbers, String texts, String other) {}

    private record Source(Table table, String alias, String sql) {
        String getId() {
            return alias + "." + table.id();
        }
    }

    RandomJoins(long seed) {
        this.random = new Random(seed);
    }

    String generateQuery() {
        aliasCount = 0;
        List<Source> sources = new ArrayList<>(List.of(createSource()));
        StringBuilder from = new StringBuilder(sources.get(0).sql());
        for (int count = random.nextInt(3); count > 0; count--) {
            Source next = createSource();
            String condition = createEquality(pick(sources), next);
            sources.add(next);
            String right = next.sql();
            if (count > 1 && random.nextInt(3) == 0) {
                Source nested = createSource();
                right = "(" + right + createJoinKeyword() + nested.sql() + " ON " + createEquality(next, nested) + ")";
                sources.add(nested);
                count--;
            }
            from.append(createJoinKeyword()).append(right).append(" ON ").append(condition);
            if (random.nextInt(3) == 0) {
                from.append(" AND ").append(createFilter(pick(sources)));
            }
        }
        // The first condition keeps the result small.
        Source driving = pick(sources);
        List<String> conditions =
                new ArrayList<>(List.of(pick(List.of("% < 9", "% IN (2, 5, 12)", "% = 7", "IFNULL(%, 0) < 4"))
                        .replace("%", driving.getId())));
        if (sources.size() == 1 || random.nextInt(3) == 0) {
            conditions.add(createSubquery(pick(sources)));
        }
        if (random.nextInt(4) == 0) {
            conditions.add(createFilter(pick(sources)));
        }
        String list = sources.stream().map(source -> source.getId() + " + 0").collect(Collectors.joining(", "));
        return "SELECT " + list + " FROM " + from + " WHERE " + String.join(" AND ", conditions) + " ORDER BY " + list;
    }

    private String createJoinKeyword() {
        return pick(List.of(" JOIN ", " JOIN ", " LEFT JOIN ", " LEFT JOIN ", " RIGHT JOIN "));
    }

    private Source createSource() {
        Table table = pick(TABLES);
        String alias = "t" + ++aliasCount;
        String number = pickName(table.numbers());
        String id = table.id();
        if (random.nextInt(10) == 0) {
            String grouped = "(SELECT " + number + " AS k, MAX(" + id + ") AS m, COUNT(*) n FROM " + table.name()
                    + " GROUP BY " + number + ") ";
            return new Source(new Table("", "m", "k m n", "k", "n"), alias, grouped + alias);
        }
        return new Source(
                table,
                alias,
                switch (random.nextInt(12)) {
                            case 0 -> "(SELECT * FROM " + table.name() + " x WHERE x." + id + " > 3)";
                            case 1 ->
                                "(SELECT x.* FROM " + table.name() + " x ORDER BY "
                                        + table.numbers().replace(' ', ',') + " LIMIT 9)";
                            default -> table.name();
                        }
                        + " " + alias);
    }

    private String createEquality(Source first, Source second) {
        if (first.table().equals(second.table()) && random.nextBoolean()) {
            String column = pickName(first.table().texts() + " " + first.table().other());
            return first.alias() + "." + column + " = " + second.alias() + "." + column + " AND " + first.getId()
                    + " % 9 = " + second.getId() + " % 9";
        }
        return pickNumber(first) + (random.nextInt(12) == 0 ? " <=> " : " = ") + pickNumber(second);
    }

    private String createFilter(Source source) {
        return switch (random.nextInt(6)) {
            case 0 -> pickNumber(source) + " = " + pick(NUMBERS);
            case 1 -> pickNumber(source) + " IN (" + pick(NUMBERS) + ", " + pick(NUMBERS) + ", " + pick(NUMBERS) + ")";
            case 2 -> source.alias() + "." + pickName(source.table().texts()) + " = " + pick(TEXTS);
            case 3 -> pickNumber(source) + " IS NULL";
            case 4 -> "(" + pickNumber(source) + " = " + pick(NUMBERS) + " OR " + pickNumber(source) + " > 9)";
            default -> pickNumber(source) + " < 20";
        };
    }

    private String createSubquery(Source outer) {
        Source inner = createSource();
        String operand = pickNumber(outer);
        String selected = pickNumber(inner);
        String filtered = " FROM " + inner.sql() + " WHERE " + (random.nextBoolean() ? "TRUE" : createFilter(inner));
        String correlated = filtered + " AND " + createEquality(outer, inner);
        String not = pick(List.of("", "", "NOT "));
        return switch (random.nextInt(9)) {
            case 0, 1 -> not + "EXISTS (SELECT 1" + correlated + ")";
            case 2 -> not + "EXISTS (SELECT COUNT(*)" + correlated + ")";
            case 3, 4 -> operand + " " + not + "IN (SELECT " + selected + filtered + ")";
            case 5 -> operand + " " + not + "IN (SELECT " + selected + correlated + ")";
            case 6 ->
                operand + " " + not + "IN (SELECT " + selected + filtered + " GROUP BY " + selected
                        + " HAVING COUNT(*) > 1)";
            case 7 -> "(" + operand + " IN (SELECT " + selected + filtered + ")) IS " + not + "NULL";
            default -> "(SELECT COUNT(*)" + correlated + ") < 2";
        };
    }

    private String pickNumber(Source source) {
        return source.alias() + "." + pickName(source.table().numbers());
    }

    private String pickName(String names) {
        return pick(Splitter.on(' ').splitToList(names));
    }

    private <T> T pick(List<T> options) {
        return options.get(random.nextInt(options.size()));
    }
}

package io.ringshift.router;

import com.google.common.base.Splitter;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Generates statements over the tables of {@link DifferentialFixture} that have a deterministic result: every ordering is total, and
 * no group contains text that differs only in case. {@code YEAR(date)} is converted to an integer, because its type depends
 * on the plan that a server chooses; {@link CrossShardQueryTest} compares that type.
 */
final class RandomSql {
    private static final Pattern PLACEHOLDER = Pattern.compile("<(\\w+)>");
    private static final Map<String, List<String>> GRAMMAR = parseGrammar("""
            statement
              <rows> ~ <rows> ~ <rows> ~ <groups> ~ <groups> ~ <groups> ~ <join> ~ <join> ~ <nested> ~ <nested> ~ <other> ~ <write> ~ <settings> ~ <settings> ~ <hinted>
            rows
              SELECT <columns> FROM orders o WHERE <where>
              SELECT <columns> FROM orders o WHERE <where> ORDER BY <sort><direction>, o.id<direction> <limit>
              SELECT <columns> FROM orders o ORDER BY <sort><direction>, <sort><direction>, id <limit>
              SELECT <value> AS v, id FROM orders o WHERE <where> ORDER BY v<direction>, 2 <limit>
              SELECT <value> v, id FROM orders AS o /* a ? comment */ USE INDEX (by_user) ORDER BY 1<direction>, id <limit>
              SELECT * FROM orders o WHERE <where> ORDER BY 3<direction>, 1 <limit>
              SELECT * FROM users u ORDER BY <person><direction>, user_id <limit>
              SELECT id, amount * 2 AS twice FROM orders o HAVING twice > <number> ORDER BY twice + 1, id <limit>
              SELECT sku, order_id, line FROM items ORDER BY sku<direction>, order_id, line <limit>
              SELECT id FROM orders o WHERE <where> ORDER BY id <limit> FOR UPDATE
              SELECT credit FROM accounts WHERE email IN (<email>, <email>)
              SELECT credit FROM accounts WHERE email = <email>
            groups
              SELECT <aggregate>, <aggregate> FROM orders o WHERE <where>
              SELECT <aggregate> + 1 AS a, 'text', <aggregate> FROM orders o
              SELECT <group> AS g, <aggregate>, <aggregate> FROM orders o WHERE <where> GROUP BY g
              SELECT <group>, <aggregate> AS a FROM orders o GROUP BY 1 ORDER BY a<direction>, 1 <limit>
              SELECT <group> g, <group> h, COUNT(*) n FROM orders o GROUP BY 1, 2 HAVING n > 1 AND <aggregate> IS NOT NULL ORDER BY g<direction>, h <limit>
              SELECT status, SUM(amount) AS amount FROM orders o GROUP BY status HAVING amount > <number> ORDER BY COUNT(*), status
              SELECT user_id, <aggregate> a FROM orders o WHERE <where> GROUP BY user_id ORDER BY <aggregate><direction>, user_id <limit>
              SELECT DISTINCT <group> FROM orders o WHERE <where> ORDER BY 1<direction> <limit>
              SELECT DISTINCT user_id, <group> g FROM orders o ORDER BY g, user_id <limit>
              SELECT DISTINCT COUNT(*) FROM orders o GROUP BY <group>
              SELECT status, flags + 0 f, <aggregate> FROM orders o GROUP BY status, f WITH ROLLUP
              SELECT city, COUNT(DISTINCT name), COUNT(DISTINCT nick), MIN(born), MAX(country) FROM users GROUP BY city ORDER BY city<direction>
              SELECT COUNT(*), MAX(city), MIN(city) FROM users WHERE user_id IN (<user>, <user>, <user>)
            join
              SELECT o.id, u.name FROM orders o <kind> users u ON u.user_id = o.user_id WHERE <where>
              SELECT o.id, u.city FROM users u <kind> orders o ON o.user_id = u.user_id AND <where> ORDER BY u.city, o.id, u.user_id <limit>
              SELECT u.city, <aggregate> FROM orders o JOIN users u USING (user_id) WHERE <condition> GROUP BY u.city
              SELECT c.label, <aggregate> FROM orders o JOIN users u ON u.user_id = o.user_id <kind> countries c ON c.code = u.country GROUP BY c.label ORDER BY 1
              SELECT o.id, i.sku, i.line FROM orders o <kind> items i ON i.order_id = o.id AND i.quantity > 2 WHERE <where>
              SELECT o.id FROM orders o LEFT JOIN items i ON i.order_id = o.id WHERE i.sku IS NULL AND <where>
              SELECT u.user_id, u.name, COUNT(o.id) FROM users u <kind> orders o ON o.user_id = u.friend AND <where> GROUP BY u.user_id
              SELECT a.*, b.city FROM users a, users b WHERE a.friend = b.user_id AND a.nick <compare> b.nick AND b.user_id <> <user>
              SELECT o.*, c.percent FROM orders o <kind> coupons c ON c.user_id = o.user_id WHERE <where> ORDER BY <sort>, o.id, c.id <limit>
              SELECT c.code, COUNT(u.user_id) FROM countries c LEFT JOIN users u ON u.country = c.code GROUP BY c.code
            nested
              SELECT id FROM orders o WHERE amount > (SELECT AVG(amount) FROM orders WHERE status = <status>) AND <where>
              SELECT u.user_id FROM users u WHERE <not>EXISTS (SELECT 1 FROM orders o WHERE o.user_id = u.<link> AND <where>)
              SELECT user_id FROM users WHERE <link> <not>IN (SELECT user_id FROM orders o WHERE <where>)
              SELECT u.user_id, (SELECT <aggregate> FROM orders o WHERE o.user_id = u.<link>) a FROM users u ORDER BY a, 1 <limit>
              SELECT COUNT(*), MAX(a) FROM (SELECT <group> g, <aggregate> a FROM orders o WHERE <where> GROUP BY g) t
              WITH big AS (SELECT * FROM orders o WHERE <where>) SELECT <columns> FROM big o ORDER BY <sort>, id <limit>
              SELECT id, <value> FROM orders o WHERE user_id = <user> UNION <all> SELECT id, <value> FROM orders o WHERE <where> AND id > 9999
              (SELECT user_id FROM orders o WHERE <where> ORDER BY id LIMIT 5) UNION <all> (SELECT friend FROM users) ORDER BY 1 <limit>
              SELECT id, RANK() OVER (PARTITION BY <group> ORDER BY <sort>) FROM orders o WHERE <where>
            other
              SELECT * FROM paid WHERE buyer <compare> <user>
              SELECT s.user_id, s.total FROM spent s WHERE s.user_id <compare> <user> AND total > <number> AND city <> 'zug'
              SELECT u.user_id, p.id FROM users u LEFT JOIN paid p ON p.buyer = u.user_id AND p.amount > <number> WHERE p.id IS NULL OR p.id > 100
              SELECT s.city, SUM(s.total) FROM spent s GROUP BY s.city
              SELECT COUNT(*) FROM paid p JOIN users u ON u.user_id = p.buyer WHERE u.born > '2000-01-01'
              SELECT * FROM countries ORDER BY code
              SELECT (SELECT COUNT(*) FROM paid) n, (SELECT MAX(id) FROM orders o WHERE o.user_id = u.user_id) FROM users u
              SELECT u.user_id, (SELECT MAX(id) FROM orders o WHERE o.user_id = u.user_id) FROM users u WHERE user_id IN (<user>, <user>) ORDER BY 2, 1
            settings
              SELECT id, <dependent> FROM orders o WHERE <where>
              SELECT <dependent> AS v, id FROM orders o ORDER BY (v)<direction>, (2) <limit>
              SELECT <dependent>, COUNT(*) FROM orders o WHERE <where> GROUP BY (1)
              SELECT o.id, <dependent> FROM orders o JOIN coupons c ON c.user_id = o.user_id WHERE <ambiguous>
              SELECT COUNT(*), MAX(<dependent>) FROM orders o WHERE <ambiguous>
              SELECT id FROM orders o WHERE <ambiguous>
              SELECT user_id, GROUP_CONCAT(id ORDER BY id) FROM orders o GROUP BY user_id ORDER BY 1
              SELECT CONCAT(country, '.'), COUNT(*) FROM users GROUP BY 1
              SELECT MAX(line - 0), MIN(CAST(line AS SIGNED) - 1) FROM items
            dependent
              MONTHNAME(o.placed) ~ WEEK(o.placed) ~ YEAR(o.seen) + 0 ~ HOUR(o.seen) ~ UNIX_TIMESTAMP(o.placed) ~ o.id / 7 ~ o.id DIV (o.id % 2)
              HEX(AES_ENCRYPT(o.status, 'key')) ~ o.note || 'x' ~ NOT o.id BETWEEN 1 AND 99 ~ CONCAT(o.status, 'a\\\\b') ~ CAST(o.placed AS DATETIME)
              CAST(o.amount AS REAL) ~ CAST(CONCAT('2020-0', o.id % 3, '-30') AS DATE)
            ambiguous
              NOT o.user_id = <user> ~ o.user_id = 1 || 2 ~ o.user_id = <user> || o.id = <id> ~ o.note LIKE '%\\\\%' ~ NOT o.user_id IN (0, <user>)
              "status" = 'status' ~ o.user_id = <user> AND "status" = 'paid' ~ o.seen > '2023-11-16'
            hinted
              SELECT <hint> status, GROUP_CONCAT(note ORDER BY id), AVG(amount) FROM orders o WHERE <where> GROUP BY status
              SELECT <hint> <dependent>, <aggregate> FROM orders o WHERE <where> GROUP BY 1 ORDER BY 1
              SELECT <hint> id, <dependent> FROM orders o WHERE <where> ORDER BY id <limit>
              SELECT <hint> o.id, <dependent> FROM orders o JOIN coupons c ON c.user_id = o.user_id ORDER BY o.id
              SELECT * FROM (SELECT <hint> <dependent> v, id FROM orders o) t ORDER BY id
            hint
              /*+ SET_VAR(group_concat_max_len = 100000) */ ~ /*+ SET_VAR(div_precision_increment=9) MAX_EXECUTION_TIME(60000) */
              /*+ SET_VAR(time_zone = '+09:00') */ ~ /*+ INDEX(o by_user) SET_VAR(sql_select_limit = 2) */ ~ /*+ NO_INDEX(o) */
              /*+ SET_VAR(sql_mode = 'TRADITIONAL') */ ~ /*+ SET_VAR(sql_mode = 0) */ ~ /* plain */ /*+ SET_VAR(sql_select_limit = 1) */
            write
              INSERT INTO orders (id, user_id, amount, status) VALUES (<fresh>, <owner>, <number>, <status>)
              INSERT INTO items SET user_id = <owner>, order_id = <fresh>, line = 0, sku = 'new', quantity = 1
              INSERT INTO accounts VALUES (<email>, 1) ON DUPLICATE KEY UPDATE credit = credit + 1
              INSERT IGNORE INTO accounts VALUES (<email>, 5)
              INSERT INTO users (user_id) VALUES (<owner>)
              UPDATE orders o SET amount = amount + 1, status = <status> WHERE user_id = <user> AND <condition>
              UPDATE orders SET weight = weight + 0.25 WHERE id = <id>
              UPDATE orders o JOIN users u ON u.user_id = o.user_id SET o.note = u.city WHERE u.user_id = <user> AND <condition>
              DELETE FROM orders WHERE id = <id> AND status = <status>
              DELETE FROM items WHERE user_id = <user> ORDER BY order_id, line LIMIT 1
            wide
              <multiRow> ~ <insertSelect> ~ <insertSelect> ~ <update> ~ <update> ~ <update> ~ <delete> ~ <move> ~ <unsharded>
            multiRow
              INSERT INTO items VALUES (<owner>, <fresh>, 0, 'a', <count>), (<owner>, <fresh>, 0, 'é', NULL), (<owner>, <fresh>, <count> * 10, 'b', 1)
              INSERT <ignore>INTO accounts VALUES (<email>, 1), (<email>, 2), (CONCAT('new', <fresh>), 3)
              INSERT INTO accounts VALUES (<email>, 1), (<email>, 2), (<email>, 3) AS n ON DUPLICATE KEY UPDATE credit = accounts.credit + n.credit
              REPLACE INTO accounts VALUES (<email>, <count>), (LOWER(<email>), (SELECT COUNT(*) FROM orders o WHERE <where>))
              INSERT INTO orders (id, user_id, amount) VALUES (<id>, <owner>, 1), (<fresh>, <owner>, 2) ON DUPLICATE KEY UPDATE amount = VALUES(amount) + VALUES(user_id)
              REPLACE INTO orders (id, user_id, amount) VALUES (<fresh>, <owner>, 1), (<id>, <owner>, 2)
              INSERT INTO items SET user_id = (SELECT MAX(user_id) FROM orders WHERE id <= <id>), order_id = <fresh>, line = 0
              INSERT INTO items (user_id, order_id, line) VALUES (ABS(<number>), <fresh>, 0), (GREATEST(<count>, 3), <fresh>, 1), ('1' + <count>, <fresh>, 2)
            insertSelect
              INSERT INTO items SELECT <newKey>, o.id + <fresh> * 1000, 0, LEFT(o.note, 12), <quantity> FROM orders o WHERE <where> AND o.id <= 300 AND o.id % 9 = 0
              INSERT <ignore>INTO items (user_id, order_id, line, quantity) SELECT user_id, id, <count> % 3, <quantity> FROM orders o WHERE <where> ORDER BY <sort>, id LIMIT 7
              INSERT INTO orders SELECT id + <fresh> * 1000, <newKey>, amount, status, weight, ratio, placed, seen, took, token, flags, doc, note FROM orders o WHERE <where> AND id <= 300 ORDER BY id LIMIT 3
              INSERT INTO items (user_id, order_id, line, sku) SELECT o.user_id, o.id + <fresh> * 1000, 1, u.city FROM orders o JOIN users u ON u.user_id = o.user_id WHERE <where> AND o.id < 30
              INSERT INTO items SELECT i.user_id, i.order_id, i.line, i.sku, 0 FROM items i WHERE i.user_id IN (<user>, <user>) ON DUPLICATE KEY UPDATE items.quantity = i.line + 1
              REPLACE INTO items (user_id, order_id, line, quantity) SELECT user_id, 0, 0, COUNT(*) FROM orders o WHERE <where> GROUP BY user_id
              INSERT INTO accounts SELECT CONCAT('status ', status), COUNT(*) FROM orders o WHERE <where> GROUP BY status ON DUPLICATE KEY UPDATE credit = credit + VALUES(credit)
              INSERT INTO items (user_id, order_id, line) SELECT user_id, 1, 9 FROM coupons c WHERE id < <count> ON DUPLICATE KEY UPDATE quantity = c.id + percent
              INSERT IGNORE INTO items (user_id, order_id, line) SELECT buyer, id, 8 FROM paid WHERE amount > <number> * 9 UNION SELECT user_id, id, 8 FROM coupons
              INSERT INTO items (user_id, order_id, line, sku) WITH c AS (SELECT * FROM countries) SELECT u.user_id, <fresh>, 0, c.label FROM users u JOIN c ON c.code = u.country WHERE u.friend < <count>
            update
              UPDATE <ignore>orders o SET <change> WHERE <where>
              UPDATE orders o SET <change>, <change> WHERE <where> ORDER BY <sort><direction>, id LIMIT <count>
              UPDATE orders o SET weight = <count>, amount = weight + (SELECT COUNT(*) FROM items i WHERE i.order_id = o.id) WHERE <where>
              UPDATE orders o JOIN users u ON u.<link> = o.user_id SET o.note = CONCAT(u.city, u.name), o.placed = u.born WHERE <where>
              UPDATE orders o <kind> coupons c ON c.user_id = o.user_id SET o.amount = o.amount * c.percent / 7 WHERE <where> AND o.id < 40 AND o.amount < 999
              UPDATE users u JOIN orders o ON o.user_id = u.friend SET u.born = u.born + INTERVAL 1 DAY, o.weight = o.weight + 1 WHERE <where>
              UPDATE users u SET name = (SELECT MAX(o.placed) FROM orders o WHERE o.user_id = u.<link> AND <where>)
              UPDATE items SET quantity = quantity + 1 WHERE order_id <not>IN (SELECT id FROM orders o WHERE <where>)
              UPDATE orders o JOIN (SELECT id, ratio, token, flags, doc, seen, took FROM orders) p ON p.id = o.id + 1 SET o.ratio = p.ratio, o.token = p.token, o.flags = p.flags, o.doc = p.doc, o.seen = p.seen, o.took = p.took WHERE <where>
              UPDATE items i JOIN paid p ON p.id = i.order_id SET i.quantity = p.buyer WHERE p.amount > <number>
              UPDATE orders o USE INDEX (PRIMARY, by_user) SET weight = 2, ratio = weight * (SELECT MAX(percent) FROM coupons) WHERE <where>
              WITH t AS (SELECT user_id, COUNT(*) n FROM orders o WHERE <where> GROUP BY user_id) UPDATE accounts a JOIN t ON t.user_id = a.credit SET a.credit = t.n
            delete
              DELETE FROM orders o WHERE <where> AND id % 50 = <count>
              DELETE FROM orders o WHERE <where> ORDER BY <sort><direction>, id LIMIT 2
              DELETE i FROM items i <kind> orders o ON o.id = i.order_id WHERE <where> AND o.id % 99 = <count>
              DELETE FROM o, i USING orders o LEFT JOIN items i ON o.id = i.order_id WHERE o.id = <id>
              DELETE FROM items WHERE EXISTS (SELECT 1 FROM coupons c WHERE c.user_id = items.user_id) ORDER BY order_id DESC, user_id, line LIMIT 20
            move
              UPDATE items SET user_id = <owner>, quantity = quantity + 1 WHERE order_id = <id> AND line = 0
              UPDATE accounts SET email = <email> WHERE email = <email>
              UPDATE orders o SET amount = amount + 1, user_id = user_id % 7 + 1 WHERE <where> ORDER BY id LIMIT 3
            unsharded
              UPDATE coupons c SET percent = (SELECT COUNT(*) FROM orders o WHERE o.user_id = c.user_id AND <where>)
              UPDATE coupons c JOIN users u USING (user_id) SET c.percent = u.friend, u.nick = c.id WHERE c.id < <count>
              REPLACE INTO coupons SELECT user_id + 100, user_id + 100, COUNT(*) FROM orders o WHERE <where> AND user_id < 9 GROUP BY user_id
              DELETE c FROM coupons c JOIN orders o ON o.id = c.id WHERE c.id > 100 AND <where>
            change
              amount = amount + 1 ~ status = <status> ~ note = CONCAT(amount, status) ~ weight = amount / 3 ~ status = DEFAULT ~ seen = placed + INTERVAL 1 HOUR
            newKey
              o.user_id ~ o.id % 40 ~ <owner>
            quantity
              o.flags ~ o.status ~ o.amount ~ o.ratio ~ o.weight * 3 ~ 0x10 ~ NULL
            ignore
              ~ ~ IGNORE_
            columns
              * ~ o.* ~ o.id ~ id, <value> ~ <value>, <value>, user_id
            value
              o.amount ~ o.status ~ o.weight ~ o.ratio ~ o.placed ~ o.seen ~ o.took ~ o.token ~ o.note ~ o.flags + 0 ~ o.amount * 3 - 1
              o.doc->>'$.s' ~ UPPER(o.note) ~ o.placed + INTERVAL 1 DAY ~ CASE WHEN o.amount > 100 THEN 'big' ELSE 'Small' END ~ o.amount / 7
            sort
              <value> ~ <value> ~ <value> ~ o.flags ~ o.user_id ~ CHAR_LENGTH(o.note) ~ CONCAT(o.status, '') ~ o.amount IS NULL ~ DATE(o.placed)
            person
              name ~ city ~ nick ~ born ~ country ~ LOWER(nick) ~ name COLLATE utf8mb4_bin ~ CONCAT(city, nick)
            group
              o.status ~ DATE(o.placed) ~ o.weight ~ o.ratio ~ o.token ~ o.note ~ o.seen ~ o.user_id % 5 ~ o.amount > 100 ~ o.doc->>'$.s' ~ HOUR(o.took) DIV 10
            aggregate
              COUNT(*) ~ COUNT(o.amount) ~ SUM(o.amount) ~ AVG(o.amount) ~ AVG(o.id) ~ SUM(o.weight) ~ AVG(o.weight) ~ MIN(o.amount) ~ MAX(o.placed)
              MIN(o.took) ~ MAX(o.note) ~ MAX(o.status) ~ MAX(o.ratio) ~ MIN(o.seen) ~ COUNT(DISTINCT o.status) ~ SUM(DISTINCT o.user_id) ~ BIT_XOR(o.id)
              COUNT(DISTINCT o.user_id, o.flags) ~ SUM(o.amount) / COUNT(*) ~ ROUND(AVG(o.amount), 1) ~ SUM(o.status = 'paid') ~ SUM(o.amount / 3)
              AVG(o.amount) * 100 ~ IFNULL(MAX(o.id), 0) - MIN(o.id) ~ LENGTH(GROUP_CONCAT(DISTINCT o.status))
            where
              <condition> ~ <keyed> ~ <keyed> AND <condition> ~ <condition> AND <condition> ~ (<keyed> OR <keyed>) ~ (<keyed> OR <condition>)
              (<keyed> AND <condition> OR <keyed>) ~ ((<keyed> AND <condition>) OR (<keyed> AND <condition>)) ~ NOT (<keyed>)
            keyed
              o.user_id = <user> ~ <user> = o.user_id ~ o.user_id IN (<user>, <user>, <user>) ~ o.user_id BETWEEN <user> AND 20 ~ o.user_id <=> <user>
            condition
              o.amount <compare> <number> ~ o.status = <status> ~ o.note LIKE '%1%' ~ o.seen IS NULL ~ o.id < <id> ~ o.weight BETWEEN 0 AND 4
              o.placed > '2024-01-02' + INTERVAL 1 DAY ~ o.doc->'$.n' = 2 ~ o.flags & 1 ~ TRUE
            compare
              = ~ < ~ >= ~ <>
            kind
              JOIN ~ JOIN ~ LEFT JOIN ~ RIGHT JOIN
            link
              user_id ~ friend
            direction
              ~ _ASC ~ _DESC
            not
              ~ NOT_
            all
              ~ ALL
            limit
              ~ LIMIT <count> ~ LIMIT <count>, <count> ~ LIMIT <count> OFFSET <count>
            """);

    private final Random random;
    private long nextUnusedId = 1000;

    /** {@code values} is null for a statement that is not prepared. */
    record Case(String sql, List<Object> values) {
        boolean isOrdered() {
            return sql.replaceAll("GROUP_CONCAT\\(.*? ORDER BY", "").contains("ORDER BY") && !sql.contains(" OVER ");
        }
    }

    RandomSql(long seed) {
        this.random = new Random(seed);
    }

    private static Map<String, List<String>> parseGrammar(String text) {
        Map<String, List<String>> rules = new HashMap<>();
        List<String> choices = null;
        for (String line : text.lines().toList()) {
            if (line.startsWith(" ")) {
                Splitter.on('~')
                        .trimResults()
                        .splitToStream(line)
                        .map(choice -> choice.replaceAll("^_|_$", " "))
                        .forEach(choices::add);
            } else {
                choices = rules.computeIfAbsent(line, name -> new ArrayList<>());
            }
        }
        return rules;
    }

    Case generateCase() {
        return generateCase("<statement>");
    }

    /** Returns a write that may span shards. */
    Case generateWrite() {
        return generateCase("<wide>");
    }

    private Case generateCase(String template) {
        List<Object> values = random.nextBoolean() ? new ArrayList<>() : null;
        return new Case(expand(template, values), values);
    }

    private String expand(String template, List<Object> values) {
        return PLACEHOLDER.matcher(template).replaceAll(placeholder -> {
            List<String> choices = GRAMMAR.get(placeholder.group(1));
            return Matcher.quoteReplacement(
                    choices == null
                            ? renderValue(generateValue(placeholder.group(1)), values)
                            : expand(choices.get(random.nextInt(choices.size())), values));
        });
    }

    private Object generateValue(String kind) {
        int user = 1 + random.nextInt(DifferentialFixture.USER_COUNT);
        return switch (kind) {
            case "user" ->
                List.of(
                                user,
                                user,
                                (long) user,
                                "" + user,
                                user + ".0",
                                " " + user,
                                BigDecimal.valueOf(user * 10L, 1),
                                (double) user,
                                user + 0.5)
                        .get(random.nextInt(9));
            case "owner" -> random.nextBoolean() ? user : String.valueOf(user);
            case "email" -> (random.nextBoolean() ? "User" : "USER") + random.nextInt(25) + "@example.com";
            case "status" -> List.of("new", "paid", "sent", "lost").get(random.nextInt(4));
            case "number" -> BigDecimal.valueOf(random.nextInt(50_000), 2);
            case "id" -> 1 + random.nextInt(DifferentialFixture.ORDER_COUNT);
            case "count" -> random.nextInt(30);
            case "fresh" -> nextUnusedId++;
            default -> throw new IllegalArgumentException(kind);
        };
    }

    private static String renderValue(Object value, List<Object> values) {
        if (values != null) {
            values.add(value);
            return "?";
        }
        return value instanceof String ? "'" + value + "'" : value.toString();
    }
}

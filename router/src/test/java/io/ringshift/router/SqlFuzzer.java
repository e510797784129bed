package io.ringshift.router;

import com.google.common.base.Splitter;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Generates statements over the tables of {@link DifferentialFixture} from a grammar, and mutates them. */
final class SqlFuzzer {
    private static final Pattern NONTERMINAL = Pattern.compile("<([a-z]+)>");
    private static final int MAX_DEPTH = 5;

    /** Past {@link #MAX_DEPTH}, a rule takes its first alternative, which must terminate. */
    private static final Map<String, List<String>> GRAMMAR = parseGrammar("""
            data: <query> ~ <query> ~ <write> ~ <write> ~ <write>
            query: SELECT a.user_id , b.user_id FROM <from> WHERE <where>
              ~ SELECT COUNT( * ) , SUM( a.user_id ) FROM <from> WHERE <where> ~ SELECT a.user_id FROM <sharded> a WHERE <single>
              ~ SELECT a.user_id , ( SELECT COUNT( <column> ) FROM <sharded> b WHERE <where> ) FROM <sharded> a WHERE <single>
              ~ SELECT user_id FROM <sharded> a WHERE <single> UNION ALL SELECT user_id FROM <sharded> a WHERE <single>
              ~ WITH w AS ( SELECT user_id FROM <sharded> a WHERE <single> ) SELECT b.user_id FROM w a <join> <sharded> b ON <where>
            write: UPDATE <from> SET <assignment> WHERE <where> ~ DELETE <target> FROM <from> WHERE <where>
              ~ DELETE FROM <target> USING <from> WHERE <where> ~ DELETE FROM <sharded> AS a WHERE <single>
              ~ UPDATE orders a SET weight = 77 WHERE <single> ~ UPDATE countries SET label = 'x' WHERE code <> 'de'
              ~ DELETE FROM countries WHERE code IN ( SELECT country FROM users a WHERE <single> )
              ~ INSERT INTO items ( user_id , order_id , line ) VALUES ( <key> , 999 , 1 ) , ( <key> , 999 , 2 )
              ~ REPLACE items SET order_id = 999 , line = 1 , user_id = <key>
              ~ INSERT INTO countries VALUES ( 'de' , 'y' ) ON DUPLICATE KEY UPDATE label = 'y'
            target: a ~ a ~ b ~ c ~ a , b ~ a.*
            assignment: weight = 77 ~ a.weight = 77 ~ b.quantity = 77 ~ label = 'x' ~ c.label = 'x' ~ friend = 77 ~ a.user_id = <key>
            sharded: orders ~ items ~ users ~ `orders`
            from: orders a <join> items b ON <on> ~ orders a <join> <sharded> b USING ( user_id ) ~ orders a , <sharded> b
              ~ { OJ orders a LEFT OUTER JOIN items b ON <on> } ~ users a NATURAL LEFT JOIN items b ~ users a NATURAL RIGHT JOIN items b
              ~ orders a <join> users b ON <on> <join> countries c ON c.code = b.country
              ~ countries c <join> users a <join> items b ON <on> ON c.code = a.country
              ~ countries c JOIN users a <join> items b ON <on> ~ ( orders a , countries c ) <join> ( items b ) ON <on>
              ~ orders a <join> ( SELECT user_id FROM <sharded> a WHERE <single> ) b ON <on>
              ~ orders a , LATERAL ( SELECT user_id FROM <sharded> b WHERE <on> ) AS b
            join: JOIN ~ LEFT JOIN ~ RIGHT OUTER JOIN ~ STRAIGHT_JOIN ~ CROSS JOIN
            on: a.user_id = b.user_id ~ b.user_id = a.user_id ~ a.user_id = b.user_id AND <where> ~ <where>
            column: a.user_id ~ b.user_id
            where: <column> = <key> ~ a.user_id = 2 AND b.user_id = 2 ~ a.user_id = b.user_id AND <where> ~ <single>
              ~ <where> <operator> <where> ~ ( <where> ) ~ b.user_id IS NULL
            single: a.user_id = <key> ~ <key> = a.user_id ~ a.user_id IN ( <key> , <key> ) ~ ( a.user_id , 1 ) = ( <key> , 1 )
              ~ <single> <operator> <single> ~ <single> AND <single> ~ ( <single> ) ~ NOT <single> ~ <single> IS NOT TRUE
              ~ CASE WHEN <single> THEN 0 ELSE 1 END ~ 1 BETWEEN 0 AND <single> ~ a.user_id > 3 ~ a.user_id MEMBER OF ( '[2, 5]' )
              ~ '2024-01-01' + INTERVAL <single> DAY ~ EXISTS ( SELECT 1 FROM <sharded> b WHERE <on> )
            operator: AND ~ AND ~ OR ~ XOR ~ && ~ ||
            key: 2 ~ 2 ~ 5 ~ 10 ~ '2' ~ 0x02 ~ b'101' ~ 1 + 1 ~ CAST( '5' AS SIGNED ) ~ 2.0 ~ NULL ~ - - 2 ~ CONCAT( 1 , 0 ) ~ 2e0
            other: ALTER TABLE orders ADD COLUMN x INT , DROP INDEX by_user ~ CREATE UNIQUE INDEX i ON orders ( user_id , id )
              ~ ALTER TABLE items ADD FOREIGN KEY ( order_id ) REFERENCES orders ( id ) ~ ALTER TABLE countries CHANGE code c INT
              ~ TRUNCATE TABLE items ~ DROP INDEX by_user ON orders ~ RENAME TABLE orders TO x ~ SHOW COLUMNS FROM orders
              ~ EXPLAIN <data> ~ CREATE VIEW v AS <query> ~ { CALL p ( 1 ) } ~ TABLE orders ~ LOAD DATA INFILE 'x' INTO TABLE orders
            """);

    private static final List<String> FRAGMENTS = Splitter.on(' ')
            .splitToList(
                    "( ) () , . ; ? * = - ! { } ' \" ` \\ # -- /* */ /*! /*+ @ @@ := <=> 0x x'' b'2' 1e999 .5 '' \0 \u00a0 é \ud83d"
                            + " SELECT FROM WHERE AND OR NOT IN ON AS SET JOIN LEFT USING UNION WITH VALUES ROW TABLE CASE END INTERVAL"
                            + " BETWEEN GROUP ORDER BY HAVING FOR UPDATE DELETE INSERT INTO DISTINCT OVER COLLATE BINARY PARTITION USE"
                            + " INDEX LATERAL DUAL NULL DEFAULT fn oj a b c user_id orders items users countries coupons paid 2 5");

    private final Random random;

    SqlFuzzer(long seed) {
        this.random = new Random(seed);
    }

    private static Map<String, List<String>> parseGrammar(String text) {
        return text.replace("\n  ~", " ~")
                .lines()
                .collect(Collectors.toMap(
                        rule -> rule.substring(0, rule.indexOf(':')),
                        rule -> Splitter.on('~').trimResults().splitToList(rule.substring(rule.indexOf(':') + 1))));
    }

    /** {@code rule} is {@code data} for a query or a write, and {@code other} for DDL and utility statements. */
    String generate(String rule) {
        return expand(rule, 0);
    }

    private String expand(String rule, int depth) {
        List<String> alternatives = GRAMMAR.get(rule);
        return NONTERMINAL
                .matcher(depth > MAX_DEPTH ? alternatives.get(0) : pick(alternatives))
                .replaceAll(match -> Matcher.quoteReplacement(expand(match.group(1), depth + 1)));
    }

    /** Applies one to three random edits to the space-separated words of {@code sql}. */
    String mutate(String sql) {
        List<String> words = new ArrayList<>(Splitter.on(' ').splitToList(sql));
        for (int editCount = 1 + random.nextInt(3); editCount > 0 && words.size() > 1; editCount--) {
            int index = random.nextInt(words.size());
            switch (random.nextInt(7)) {
                case 0 -> words.remove(index);
                case 1 -> words.add(index, pick(FRAGMENTS));
                case 2 -> words.set(index, pick(FRAGMENTS));
                case 3 -> words.set(index, pick(words));
                case 4 -> words.set(index, words.get(index) + pick(FRAGMENTS));
                case 5 -> words.subList(index + 1, words.size()).clear();
                default ->
                    words.subList(index, Math.min(words.size(), index + random.nextInt(6)))
                            .clear();
            }
        }
        return String.join(" ", words);
    }

    private String pick(List<String> choices) {
        return choices.get(random.nextInt(choices.size()));
    }
}

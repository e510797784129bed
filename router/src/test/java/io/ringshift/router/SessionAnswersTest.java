package io.ringshift.router;

import static io.ringshift.router.DifferentialFixture.readRows;
import static org.assertj.core.api.Assertions.assertThat;

import java.sql.Connection;
import java.sql.SQLException;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;

/** Compares SET, user variables, text PREPARE and diagnostics with one server. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
public class SessionAnswersTest implements FixtureFactory {
    private static final String ONE_CONNECTION = "?poolSize=1";
    private final DifferentialFixture fixture = createFixture(DifferentialFixture.State.SPLIT);

    @AfterAll
    void close() {
        fixture.close();
    }

    /** Runs each line of {@code script} on both, of which exactly {@code errorCount} must fail on one server. */
    private void assertSameAnswers(int errorCount, String script) throws SQLException {
        try (AnswerComparison comparison = new AnswerComparison(fixture, ONE_CONNECTION)) {
            for (String sql : script.lines().toList()) {
                comparison.compare(sql);
            }
            assertThat(comparison.rejections).isEmpty();
            comparison.assertNoDifference("session state", 0, 100);
            assertThat(comparison.errors).hasSize(errorCount);
        }
    }

    @Test
    void setsSystemVariables() throws SQLException {
        assertSameAnswers(6, """
                SET @@SESSION.sql_mode = CONCAT(@@sql_mode, ',NO_AUTO_VALUE_ON_ZERO'), @@SESSION.sql_auto_is_null = 0, @@SESSION.wait_timeout = 2147483
                SELECT @@sql_mode, @@wait_timeout, @@session.wait_timeout + 1 AS next, @@sql_auto_is_null
                SELECT @@sql_mode, @@wait_timeout FROM users WHERE user_id IN (1, 2, 3, 4)
                SET sql_mode = DEFAULT, NAMES utf8mb4 COLLATE utf8mb4_bin, autocommit = 1, LOCAL div_precision_increment := 2 + 4
                SELECT 'a' = 'A', 1 / 3, @@collation_connection, @@character_set_client, @@character_set_results, @@sql_mode
                SET CHARACTER SET utf8mb4
                SELECT @@collation_connection, @@character_set_connection
                /*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */
                /*!40101 SET @saved_cs_client = @@character_set_client */
                /*!50503 SET character_set_client = latin1 */
                SELECT @@sql_mode, @OLD_SQL_MODE, @@character_set_client
                /*!40101 SET character_set_client = @saved_cs_client, SQL_MODE=@OLD_SQL_MODE */
                SET character_set_results = NULL
                SELECT @@sql_mode, @@character_set_client, @@character_set_results
                SET group_concat_max_len = (SELECT COUNT(*) FROM orders), @n = @@group_concat_max_len
                SELECT @@group_concat_max_len, @n
                SET sql_mode = (SELECT REPLACE(@@sql_mode, 'ONLY_FULL_GROUP_BY', ''))
                SET @n = 7, time_zone = '+03:00', lc_time_names = 'none'
                SET @n = 7, wait_timeout = 5, no_such_variable = 1
                SET no_such_variable = 1
                SET max_connections = 1
                SET autocommit = 2
                SET time_zone = '+04:00', @n = (SELECT id FROM orders)
                SELECT @n, @@wait_timeout, @@time_zone = '+03:00' OR @@time_zone = '+04:00' AS changed, @@sql_mode
                SET max_join_size = 1000000
                SELECT @@max_join_size, @@sql_big_selects
                SET max_join_size = DEFAULT, sql_log_bin = 1, timestamp = DEFAULT, auto_increment_increment = 1
                SET autocommit = OFF, transaction_isolation = 'READ-COMMITTED', transaction_read_only = ON
                SELECT @@autocommit, @@transaction_isolation, @@session.transaction_read_only, @@session_track_system_variables, @@session_track_state_change
                SHOW VARIABLES WHERE Variable_name IN ('autocommit', 'wait_timeout', 'character_set_results', 'transaction_read_only', 'sql_select_limit', 'lc_time_names')
                SHOW SESSION VARIABLES LIKE 'session_track%'
                SET @n = 1, transaction_read_only = OFF
                SET TRANSACTION ISOLATION LEVEL SERIALIZABLE
                SET @n = 2
                UPDATE users SET friend = friend WHERE user_id = @n
                SET time_zone = '+01:00', @n = (SELECT COUNT(*) FROM coupons)
                SET lc_time_names = 'de_DE'
                SELECT MONTHNAME(born), @n, @@time_zone FROM users WHERE user_id = 2
                ROLLBACK
                SET group_concat_max_len = 1
                SHOW WARNINGS
                """);
    }

    @Test
    void parsesInTheSessionsSqlMode() throws SQLException {
        assertSameAnswers(0, """
                SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,NO_AUTO_VALUE_ON_ZERO'
                SELECT "id", 'a\\' FROM "orders" WHERE "user_id" = 2
                SELECT o.note, c.percent FROM orders o JOIN "coupons" c USING (user_id) WHERE o.note LIKE '%\\ ?'
                SELECT * FROM paid WHERE buyer = 2
                INSERT INTO orders (id, user_id) VALUES (0, 3)
                SELECT id FROM orders WHERE id < 2
                DELETE FROM orders WHERE id = 0
                SET sql_mode = DEFAULT
                SELECT "id", 'a\\'' FROM orders WHERE user_id = 2
                """);
    }

    @Test
    void limitsRowsAcrossShards() throws SQLException {
        assertSameAnswers(0, """
                SET sql_select_limit = 3
                SELECT id FROM orders ORDER BY id
                SELECT id FROM orders ORDER BY id LIMIT 5
                SELECT user_id, COUNT(*) FROM orders GROUP BY user_id ORDER BY 1
                SELECT user_id FROM users UNION SELECT id FROM coupons ORDER BY 1
                SELECT id FROM orders WHERE user_id = 2 ORDER BY id FOR UPDATE
                SELECT SQL_CALC_FOUND_ROWS id FROM orders ORDER BY id
                SELECT FOUND_ROWS(), @@sql_select_limit
                UPDATE orders o JOIN coupons c ON c.user_id = o.user_id SET o.note = o.note
                SET sql_select_limit = DEFAULT
                SELECT user_id FROM users
                """);
    }

    @Test
    void keepsUserVariablesWithTheirTypes() throws SQLException {
        assertSameAnswers(3, """
                SET @i = -5, @u = 18446744073709551615, @d = 1 / 3, @f = 1.5e300, @s = 'Zoë😀', @b = x'00ff', @`odd name` = 1, @'Quoted' := NULL
                SET @l = CONVERT('Köln' USING latin1), @c = 'ann' COLLATE utf8mb4_bin, @t = DATE '2024-02-03', @j = JSON_OBJECT('a', 1), @w = CAST(5 AS DECIMAL)
                SELECT @I, @u, @d, @d * 3, @f, @s, @b, @`odd name`, @quoted IS NULL, @unset, @l, @c, @t, @j, @w / 2 half
                SELECT COLLATION(@s), COLLATION(@l), COLLATION(@c), COLLATION(@t), COLLATION(@j), COERCIBILITY(@s), @c = 'ANN'
                SET @i = 2, @previous = @i, @e = 'user3@example.com'
                SELECT @previous, id, @s label FROM orders WHERE user_id = @i
                SELECT user_id, @d FROM users WHERE name = @c OR city = @l ORDER BY user_id + @i
                SELECT credit FROM accounts WHERE email = @e
                SELECT status, SUM(amount * @i), @s FROM orders WHERE user_id IN (@i, 5, @unset) OR id < @w GROUP BY status
                SELECT u.name, c.percent + @i AS raised FROM users u JOIN coupons c ON c.user_id = u.user_id AND c.percent > @i
                INSERT INTO items VALUES (@i, 9000, @i, @s, @previous), (@i + 1, 9000, 1, @l, @unset)
                UPDATE items SET quantity = @i, sku = CONCAT(sku, @c) WHERE order_id = 9000
                SELECT * FROM items WHERE order_id = 9000
                DELETE FROM items WHERE order_id = 9000
                SELECT ratio, amount / 3, flags, status, placed INTO @r, @q, @bits, @enum, @time FROM orders WHERE user_id = 2 AND id = 1
                SELECT @r, @q, @bits, @enum, @time
                SELECT amount, flags + 0, status, placed, doc, weight, token FROM orders ORDER BY id DESC LIMIT 1 INTO @q, @bits, @enum, @time, @j, @f, @b
                SELECT @q, @bits, @enum, @time, @j, @f, @b, COLLATION(@time), COLLATION(@j), COLLATION(@enum)
                SELECT COUNT(*), MAX(name) INTO @count, @name FROM users
                SELECT id INTO @count FROM orders WHERE amount > 1e9
                SHOW WARNINGS
                SELECT id INTO @count FROM orders WHERE user_id = 2 AND amount > 1e9 FOR UPDATE
                SHOW WARNINGS
                SELECT @count, @name
                SELECT id INTO @count FROM orders ORDER BY id
                SELECT id, note INTO @count FROM orders LIMIT 1
                SELECT id INTO @i FROM orders WHERE user_id = 2 ORDER BY id DESC
                SELECT @count, @i
                SET @row = 0, @user = 2
                SELECT @row := @row + 1 AS position, id FROM orders WHERE user_id = @user ORDER BY id
                UPDATE users SET friend = (@friend := friend) WHERE user_id = @user
                UPDATE orders SET amount = (@amount := amount) WHERE id = 7
                SELECT @sum := SUM(percent) AS total FROM coupons
                DO @row := @row * 2
                SET @outer = (@inner := 3) + 1
                SELECT @row, @friend, @amount, @sum, @outer, @inner
                """);
    }

    @Test
    void sharesUserVariablesWithStoredPrograms() throws SQLException {
        assertSameAnswers(1, """
                CREATE TABLE audited (id INT PRIMARY KEY, author VARCHAR(20))
                CREATE TRIGGER set_author BEFORE INSERT ON audited FOR EACH ROW BEGIN SET NEW.author = @author, @inserted = @inserted + 1; SELECT NEW.id INTO @newest; END
                CREATE FUNCTION read_factor() RETURNS INT DETERMINISTIC RETURN @factor
                CREATE VIEW scaled AS SELECT id * read_factor() AS product FROM coupons
                CREATE PROCEDURE count_coupons(IN minimum INT, OUT total INT, INOUT label VARCHAR(20)) BEGIN SELECT COUNT(*) INTO total FROM coupons WHERE percent >= minimum; SET label = CONCAT(label, @factor), @called = 'yes'; END
                SET @author = 'Zoë', @inserted = 0, @factor = 3, @label = 'é'
                INSERT INTO audited (id) VALUES (1), (2)
                INSERT INTO audited (id) VALUES (3), (1)
                SELECT *, @inserted, @newest FROM audited
                SELECT product FROM scaled
                SELECT user_id * read_factor() FROM users WHERE user_id < 4
                CALL count_coupons(@factor, @total, @label)
                SELECT @total, @label, @called
                BEGIN
                PREPARE counting FROM 'CALL count_coupons(?, ?, @label)'
                SET @factor = 10
                EXECUTE counting USING @factor, @total
                INSERT INTO audited (id) VALUES (4)
                SET @inserted = 0
                INSERT INTO audited (id) VALUES (5)
                ROLLBACK
                SELECT @total, @label, @inserted, @newest
                """);
        try (Connection other = fixture.connectDriver(ONE_CONNECTION)) {
            assertThat(readRows(other, "SELECT @newest, @called, read_factor()"))
                    .containsExactly("null|null|null");
        }
    }

    @Test
    void routesTextPreparedStatements() throws SQLException {
        assertSameAnswers(7, """
                PREPARE by_user FROM 'SELECT id, amount FROM orders WHERE user_id = ? ORDER BY id LIMIT ?'
                SET @user = 5, @count = 3, @text = CONCAT('SELECT COUNT(*) FROM ', 'users WHERE name = ?'), @name = 'Zoë'
                EXECUTE BY_USER USING @user, @count
                PREPARE counting FROM @text
                EXECUTE counting USING @name
                EXECUTE counting USING @unset
                EXECUTE counting
                PREPARE counting FROM 'SELECT missing FROM users'
                EXECUTE counting USING @name
                PREPARE counting FROM 'SELECT FROM users'
                PREPARE counting FROM 'EXECUTE by_user'
                PREPARE changing FROM 'UPDATE users SET friend = friend WHERE user_id > ?'
                EXECUTE changing USING @user
                SELECT ROW_COUNT()
                PREPARE assigning FROM 'SELECT MAX(id) INTO @newest FROM orders WHERE user_id = ?'
                EXECUTE assigning USING @user
                PREPARE assigning FROM 'SET @twice = @newest * ?'
                EXECUTE assigning USING @count
                PREPARE echoing FROM 'SELECT ?, @twice'
                EXECUTE echoing USING @name
                DEALLOCATE PREPARE by_user
                DROP PREPARE by_user
                EXECUTE by_user USING @user, @count
                """);
    }

    @Test
    void reportsThePreviousStatement() throws SQLException {
        assertSameAnswers(1, """
                SELECT SQL_CALC_FOUND_ROWS id FROM orders WHERE amount > 100 ORDER BY id LIMIT 10, 5
                SELECT FOUND_ROWS(), ROW_COUNT()
                SELECT FOUND_ROWS() AS again
                SELECT SQL_CALC_FOUND_ROWS o.*, u.user_id FROM orders o JOIN users u USING (user_id) GROUP BY o.id, u.user_id ORDER BY o.id LIMIT 2
                SET @found = FOUND_ROWS()
                SELECT DISTINCT SQL_CALC_FOUND_ROWS status FROM orders WHERE id < @found ORDER BY 1 LIMIT 1
                SELECT FOUND_ROWS(), @found
                SELECT SQL_CALC_FOUND_ROWS user_id FROM users UNION ALL SELECT id FROM coupons ORDER BY 1 LIMIT 0
                SELECT FOUND_ROWS()
                SELECT id FROM orders ORDER BY id LIMIT 7 OFFSET 20
                SELECT FOUND_ROWS()
                UPDATE orders SET note = note WHERE id < 30
                SELECT ROW_COUNT()
                SET @found = 0
                SELECT ROW_COUNT()
                SELECT 1 / 0, CAST(name AS SIGNED) FROM users WHERE user_id = 1
                SHOW WARNINGS
                SHOW COUNT(*) WARNINGS
                SHOW WARNINGS LIMIT 1, 5
                SHOW WARNINGS LIMIT 1
                SHOW ERRORS
                SELECT @@warning_count, @@error_count
                SHOW WARNINGS
                INSERT INTO accounts VALUES ('User1@example.com', 'many')
                SHOW ERRORS
                SHOW COUNT(*) ERRORS
                SELECT ROW_COUNT(), @@error_count
                DROP TABLE IF EXISTS information_schema_copy
                SHOW COUNT(*) WARNINGS
                INSERT INTO coupons (user_id) VALUES (1)
                SET @id = LAST_INSERT_ID(), last_insert_id = 77
                SELECT @id, LAST_INSERT_ID() AS id, @@identity
                INSERT INTO coupons (id) VALUES (@id) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id), percent = 1
                PREPARE reading FROM 'SELECT LAST_INSERT_ID() newest'
                EXECUTE reading
                DELETE FROM coupons WHERE id = LAST_INSERT_ID()
                """);
    }
}

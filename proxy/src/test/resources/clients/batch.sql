-- A batch file for the mysql client, whose results must be one server's.
DELIMITER //
CREATE PROCEDURE count_coupons(IN minimum INT, OUT coupon_count INT)
BEGIN
    SELECT id, percent FROM coupons WHERE percent >= minimum ORDER BY id;
    SELECT COUNT(*) INTO coupon_count FROM coupons WHERE percent >= minimum;
END //
SELECT 'two;'; SELECT 'statements' //
DELIMITER ;
CALL count_coupons(11, @coupon_count);
SELECT @coupon_count;

INSERT INTO notes (user_id, title, payload, amount) VALUES (1, 'Zoë 😀 ''\\?', x'00ff275c', 10.5);
SELECT title FROM notes WHERE id = LAST_INSERT_ID();
INSERT INTO notes (user_id, title, amount) SELECT user_id, CONCAT('größe ', user_id), 100 FROM users WHERE user_id BETWEEN 2 AND 13;
SELECT ROW_COUNT();

BEGIN;
UPDATE notes SET amount = amount + user_id WHERE user_id > 1;
COMMIT;
BEGIN;
DELETE FROM notes WHERE amount > 50;
ROLLBACK;

warnings
INSERT IGNORE INTO notes (user_id, title) VALUES (2, 'größe 2');
nowarning
INSERT INTO notes (user_id, title) VALUES (2, NULL);
SELECT missing FROM notes;
SELECT COUNT(*), SUM(amount) FROM notes;
SELECT title, payload, amount FROM notes WHERE user_id = 1\G
SELECT n.title, u.name, u.city FROM notes n JOIN users u USING (user_id) ORDER BY n.amount DESC LIMIT 5;
DESCRIBE notes;

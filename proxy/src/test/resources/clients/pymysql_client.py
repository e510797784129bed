"""Works on the sharded table notes with PyMySQL. DriverClientsTest describes the output."""

import datetime
import os
from decimal import Decimal

import pymysql
import pymysql.cursors

INSERT = "INSERT INTO notes (user_id, title, payload, amount, written) VALUES (%s, %s, %s, %s, %s)"
WRITTEN = datetime.datetime(2024, 2, 29, 23, 59, 58, 123456)

connection = pymysql.connect(
    host="127.0.0.1",
    port=int(os.environ["DB_PORT"]),
    user=os.environ["DB_USER"],
    password=os.environ["DB_PASSWORD"],
    database=os.environ["DB_NAME"],
)
cursor = connection.cursor()

cursor.execute(INSERT, (1, "Zoë 😀 '\\?", bytes(range(256)), Decimal("10.50"), WRITTEN))
print(f"generated {cursor.lastrowid}|1")
users = range(2, 14)
cursor.executemany(INSERT, [(user, f"größe {user}", bytes([255, user, 0, 39]), 100, WRITTEN) for user in users])
for index, user in enumerate(users):
    print(f"generated {cursor.lastrowid + index}|{user}")
connection.commit()

for user in users:
    cursor.execute("UPDATE notes SET amount = amount + %s WHERE user_id = %s", (user, user))
connection.commit()
connection.begin()
print("deleted", cursor.execute("DELETE FROM notes WHERE amount > %s", (50,)))
connection.rollback()

for sql in (
    "INSERT INTO notes (user_id, title) VALUES (2, 'größe 2')",
    "INSERT INTO notes (user_id, title) VALUES (2, NULL)",
    "SELECT missing FROM notes",
    "SELECT * FROM notes WHERE",
):
    try:
        cursor.execute(sql)
    except pymysql.MySQLError as error:
        print("error", error.args[0], type(error).__name__)

connection.ping(reconnect=False)
connection.select_db(os.environ["DB_NAME"])
cursor.execute("SELECT COUNT(*), SUM(amount) FROM notes")
print("total", *cursor.fetchone())
cursor.execute("SELECT title, payload, amount, written FROM notes WHERE user_id = %s", (1,))
print(cursor.description, cursor.fetchall())
cursor.execute("SELECT title FROM notes WHERE payload = %s", (bytes([255, 7, 0, 39]),))
print(cursor.fetchall())
cursor.execute("SELECT CAST(CONCAT(amount, 'x') AS DOUBLE) FROM notes WHERE user_id = 3")
print(connection.show_warnings())
with connection.cursor(pymysql.cursors.SSDictCursor) as stream:
    stream.execute("SELECT n.title, n.payload, u.* FROM notes n JOIN users u USING (user_id) ORDER BY n.amount DESC")
    for row in stream:
        print(row)
connection.close()

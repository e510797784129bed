"""A shop on PyMySQL, for the database of ../shop.sql. It has no code for sharding.

    POST /customers        {"name": "Ann", "country": "DE"}    returns the new customer's ID
    POST /orders           [{"customer": 7, "total": "9.50"}]  places all orders or none, and returns their IDs
    GET  /customers/ID                                         returns the customer's name and orders
    GET  /sales                                                returns the number and total of the orders by country
"""

import json
import os
import re
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pymysql
from pymysql.cursors import DictCursor

DATABASE = {
    "host": os.environ.get("SHOP_DB_HOST", "127.0.0.1"),
    "port": int(os.environ.get("SHOP_DB_PORT", "3306")),
    "database": os.environ.get("SHOP_DB_NAME", "shop"),
    "user": os.environ.get("SHOP_DB_USER", "shop"),
    "password": os.environ["SHOP_DB_PASSWORD"],
}


def add_customer(cursor, customer):
    cursor.execute("INSERT INTO customers (name, country) VALUES (%s, %s)", (customer["name"], customer["country"]))
    return cursor.lastrowid


def place_orders(cursor, orders):
    order_ids = []
    for order in orders:
        cursor.execute("INSERT INTO orders (user_id, total) VALUES (%s, %s)", (order["customer"], order["total"]))
        order_ids.append(cursor.lastrowid)
    return order_ids


def find_customer(cursor, customer_id):
    cursor.execute("SELECT name, country FROM customers WHERE id = %s", (customer_id,))
    customer = cursor.fetchone()
    if customer:
        cursor.execute("SELECT id, total FROM orders WHERE user_id = %s ORDER BY placed_at, id", (customer_id,))
        customer["orders"] = cursor.fetchall()
    return customer


def get_sales(cursor):
    cursor.execute(
        """SELECT countries.name AS country, COUNT(*) AS orders, SUM(orders.total) AS total
           FROM orders
           JOIN customers ON customers.id = orders.user_id
           JOIN countries ON countries.code = customers.country
           GROUP BY countries.name ORDER BY countries.name"""
    )
    return cursor.fetchall()


class ShopHandler(BaseHTTPRequestHandler):
    """Runs each request in one transaction, on a connection of its own."""

    def handle_request(self):
        try:
            with pymysql.connect(**DATABASE, cursorclass=DictCursor) as connection:
                result = self.dispatch_request(connection.cursor())
                connection.commit()
            status = HTTPStatus.NOT_FOUND if result is None else HTTPStatus.OK
        except (KeyError, TypeError, ValueError, pymysql.IntegrityError, pymysql.DataError) as error:
            status, result = HTTPStatus.BAD_REQUEST, repr(error)
        except pymysql.MySQLError as error:
            status, result = HTTPStatus.SERVICE_UNAVAILABLE, repr(error)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(result, default=str).encode() + b"\n")

    do_GET = do_POST = handle_request

    def dispatch_request(self, cursor):
        route = f"{self.command} {self.path}"
        if route == "POST /customers":
            return add_customer(cursor, self.read_body())
        if route == "POST /orders":
            return place_orders(cursor, self.read_body())
        if match := re.fullmatch(r"GET /customers/(\d+)", route):
            return find_customer(cursor, int(match[1]))
        if route == "GET /sales":
            return get_sales(cursor)
        return None

    def read_body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("SHOP_HTTP_PORT", "8080"))), ShopHandler)
    print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()

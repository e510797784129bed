// Works on the sharded table notes with go-sql-driver/mysql. The argument has the DSN's options.
// DriverClientsTest describes the output.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

const insert = "INSERT INTO notes (user_id, title, payload, amount, written) VALUES (?, ?, ?, ?, ?)"
const written = "2024-02-29 23:59:58.123456"

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func printRows(rows *sql.Rows, err error) {
	check(err)
	columns := must(rows.ColumnTypes())
	values := make([]any, len(columns))
	pointers := make([]any, len(columns))
	for index, column := range columns {
		pointers[index] = &values[index]
		fmt.Println(column.Name(), column.DatabaseTypeName())
	}
	for rows.Next() {
		check(rows.Scan(pointers...))
		fmt.Printf("%v\n", values)
	}
	check(rows.Err())
}

func main() {
	db := must(sql.Open("mysql", os.ExpandEnv("$DB_USER:$DB_PASSWORD@tcp(127.0.0.1:$DB_PORT)/$DB_NAME?")+os.Args[1]))
	defer db.Close()
	check(db.Ping())

	payload := make([]byte, 256)
	for index := range payload {
		payload[index] = byte(index)
	}
	fmt.Printf("generated %d|1\n", must(must(db.Exec(insert, 1, "Zoë 😀 '\\?", payload, 10.5, written)).LastInsertId()))
	var arguments []any
	for user := 2; user <= 13; user++ {
		arguments = append(arguments, uint64(user), fmt.Sprint("größe ", user), []byte{255, byte(user), 0, 39}, 100, written)
	}
	firstID := must(must(db.Exec(insert+strings.Repeat(", (?, ?, ?, ?, ?)", 11), arguments...)).LastInsertId())
	for user := int64(2); user <= 13; user++ {
		fmt.Printf("generated %d|%d\n", firstID+user-2, user)
	}

	transaction := must(db.BeginTx(context.Background(), &sql.TxOptions{Isolation: sql.LevelReadCommitted}))
	update := must(transaction.Prepare("UPDATE notes SET amount = amount + ? WHERE user_id = ?"))
	for user := 2; user <= 13; user++ {
		must(update.Exec(user, user))
	}
	check(transaction.Commit())
	transaction = must(db.Begin())
	fmt.Println("deleted", must(must(transaction.Exec("DELETE FROM notes WHERE amount > ?", 50)).RowsAffected()))
	check(transaction.Rollback())

	for _, statement := range []string{
		"INSERT INTO notes (user_id, title) VALUES (?, 'größe 2')",
		"INSERT INTO notes (user_id, title) VALUES (?, NULL)",
		"SELECT missing FROM notes WHERE user_id > ?",
		"SELECT * FROM notes WHERE user_id = ? AND",
	} {
		var serverError *mysql.MySQLError
		if _, err := db.Exec(statement, 2); errors.As(err, &serverError) {
			fmt.Println("error", serverError.Number)
		}
	}

	transaction = must(db.BeginTx(context.Background(), &sql.TxOptions{ReadOnly: true}))
	var rowCount int
	var total string
	check(transaction.QueryRow("SELECT COUNT(*), SUM(amount) FROM notes WHERE user_id > ?", 0).Scan(&rowCount, &total))
	fmt.Println("total", rowCount, total)
	check(transaction.Commit())
	printRows(db.Query("SELECT title, payload, amount, written FROM notes WHERE user_id = ?", 1))
	printRows(db.Query("SELECT title FROM notes WHERE payload = ?", []byte{255, 7, 0, 39}))
	printRows(db.Query("SELECT user_id FROM notes WHERE title = ?", "GRÖSSE 5"))
	printRows(db.Query("SELECT * FROM orders WHERE id < ? ORDER BY id", 9))
	printRows(db.Query("SELECT n.title, n.payload, u.* FROM notes n JOIN users u USING (user_id) ORDER BY n.amount DESC LIMIT ?, ?", 2, 8))
}

// Works on the sharded table notes with mysql2. The argument is the method to use, "query" or "execute".
// DriverClientsTest describes the output.
const mysql = require('mysql2/promise');

const INSERT = 'INSERT INTO notes (user_id, title, payload, amount, written) VALUES ';
const WRITTEN = new Date(2024, 1, 29, 23, 59, 58, 123);

async function main() {
  const { DB_PORT: port, DB_USER: user, DB_PASSWORD: password, DB_NAME: database } = process.env;
  const pool = mysql.createPool({ host: '127.0.0.1', port, user, password, database });
  const connection = await pool.getConnection();
  const runStatement = async (sql, values, target = connection) => (await target[process.argv[2]](sql, values))[0];
  const printRows = async (sql, values) => console.log(JSON.stringify(await runStatement(sql, values)));

  // execute() binds every number as a DOUBLE, including the shard key.
  const payload = Buffer.from([...Array(256).keys()]);
  const first = await runStatement(`${INSERT}(?, ?, ?, ?, ?)`, [1, "Zoë 😀 '\\?", payload, 10.5, WRITTEN]);
  console.log(`generated ${first.insertId}|1`);
  const users = Array.from({ length: 12 }, (_, index) => index + 2);
  const bulk = await runStatement(
    INSERT + users.map(() => '(?, ?, ?, ?, ?)').join(),
    users.flatMap((id) => [id, `größe ${id}`, Buffer.from([255, id, 0, 39]), 100, WRITTEN]),
  );
  users.forEach((id, index) => console.log(`generated ${bulk.insertId + index}|${id}`));
  console.log(bulk.affectedRows, bulk.info);

  await connection.beginTransaction();
  for (const id of users) {
    await runStatement('UPDATE notes SET amount = amount + ? WHERE user_id = ?', [id, id]);
  }
  await connection.commit();
  await connection.beginTransaction();
  // changedRows is parsed from the reply's info text.
  const update = await runStatement('UPDATE notes SET amount = LEAST(amount, ?)', [107]);
  console.log(update.affectedRows, update.changedRows);
  console.log('deleted', (await runStatement('DELETE FROM notes WHERE amount > ?', [50])).affectedRows);
  await connection.rollback();

  for (const sql of [
    "INSERT INTO notes (user_id, title) VALUES (?, 'größe 2')",
    'INSERT INTO notes (user_id, title) VALUES (?, NULL)',
    'SELECT missing FROM notes WHERE user_id > ?',
    'SELECT * FROM notes WHERE user_id = ? AND',
  ]) {
    await runStatement(sql, [2]).catch((error) => console.log('error', error.errno, error.sqlState));
  }

  await connection.changeUser({ user, password, database });
  await connection.ping();
  const [total] = await runStatement('SELECT COUNT(*) AS count, SUM(amount) AS amount FROM notes', []);
  console.log('total', total.count, total.amount);
  await printRows('SELECT title, payload, amount, written FROM notes WHERE user_id = ?', [1]);
  await printRows('SELECT title FROM notes WHERE payload = ?', [Buffer.from([255, 7, 0, 39])]);
  await printRows('SELECT * FROM orders WHERE id < ? ORDER BY id', [9]);
  await printRows(
    {
      sql: 'SELECT n.title, n.payload, u.* FROM notes n JOIN users u USING (user_id) ORDER BY n.amount DESC LIMIT ?',
      nestTables: true,
    },
    // A server rejects a DOUBLE as a parameter of LIMIT.
    [process.argv[2] === 'execute' ? '8' : 8],
  );
  // mysql2 encodes statements in the character set that the server last reported.
  await connection.query('SET NAMES latin1');
  await printRows("SELECT user_id FROM notes WHERE title = 'größe 8'", []);
  connection.destroy();
  const titles = await Promise.all(users.map((id) => runStatement('SELECT title FROM notes WHERE user_id = ?', [id], pool)));
  console.log(JSON.stringify(titles));
  await pool.end();
}

main();

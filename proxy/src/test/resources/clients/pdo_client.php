<?php
// Works on the sharded table notes with PDO. The argument is "emulated" or "native". DriverClientsTest describes the output.

const INSERT = 'INSERT INTO notes (user_id, title, payload, amount, written) VALUES ';
const WRITTEN = '2024-02-29 23:59:58.123456';

$pdo = new PDO(
    'mysql:host=127.0.0.1;port=' . getenv('DB_PORT') . ';dbname=' . getenv('DB_NAME'),
    getenv('DB_USER'),
    getenv('DB_PASSWORD'),
    $argv[1] === 'native' ? [PDO::ATTR_EMULATE_PREPARES => false] : []
);

function runStatement(string $sql, array $parameters = []): PDOStatement
{
    global $pdo;
    $statement = $pdo->prepare($sql);
    $statement->execute($parameters);
    return $statement;
}

function printRows(PDOStatement $statement): void
{
    while ($row = $statement->fetch(PDO::FETCH_ASSOC)) {
        if (isset($row['payload'])) {
            $row['payload'] = bin2hex($row['payload']);
        }
        echo json_encode($row, JSON_THROW_ON_ERROR), "\n";
    }
}

// With native prepares, a stream is sent as long data.
$payload = fopen('php://memory', 'r+');
fwrite($payload, pack('C*', ...range(0, 255)));
rewind($payload);
$insert = $pdo->prepare(INSERT . '(:user, :title, :payload, 10.50, :written)');
$insert->bindValue('user', 1, PDO::PARAM_INT);
// Without a charset in the DSN, PDO uses the server's default, which may have no emoji.
$insert->bindValue('title', "Zoë 日本 '\\?");
$insert->bindValue('payload', $payload, PDO::PARAM_LOB);
$insert->bindValue('written', WRITTEN);
$insert->execute();
echo "generated {$pdo->lastInsertId()}|1\n";

// execute() binds every value as a string, including the shard key and the binary payload.
$users = range(2, 13);
runStatement(
    INSERT . implode(', ', array_fill(0, count($users), '(?, ?, ?, ?, ?)')),
    array_merge(...array_map(fn ($user) => [$user, "größe $user", pack('C*', 255, $user, 0, 39), 100, WRITTEN], $users))
);
foreach ($users as $index => $user) {
    echo 'generated ', $pdo->lastInsertId() + $index, "|$user\n";
}

// PDO reads the transaction's state from the server's status flags.
$pdo->beginTransaction();
$update = $pdo->prepare('UPDATE notes SET amount = amount + ? WHERE user_id = ?');
foreach ($users as $user) {
    $update->execute([$user, $user]);
}
var_dump($pdo->inTransaction());
$pdo->commit();
var_dump($pdo->inTransaction());
$pdo->beginTransaction();
echo 'deleted ', runStatement('DELETE FROM notes WHERE amount > ?', [50])->rowCount(), "\n";
$pdo->rollBack();

foreach ([
    "INSERT INTO notes (user_id, title) VALUES (?, 'größe 2')",
    'INSERT INTO notes (user_id, title) VALUES (?, NULL)',
    'SELECT missing FROM notes WHERE user_id > ?',
    'SELECT * FROM notes WHERE user_id = ? AND',
] as $sql) {
    try {
        runStatement($sql, [2]);
    } catch (PDOException $error) {
        echo "error {$error->errorInfo[1]} {$error->errorInfo[0]}\n";
    }
}

echo 'total ', implode(' ', $pdo->query('SELECT COUNT(*), SUM(amount) FROM notes')->fetch(PDO::FETCH_NUM)), "\n";
$note = runStatement('SELECT title, payload, amount, written FROM notes WHERE user_id = ?', [1]);
echo json_encode(array_map([$note, 'getColumnMeta'], range(0, 3))), "\n";
printRows($note);
printRows(runStatement('SELECT title FROM notes WHERE payload = ?', [pack('C*', 255, 7, 0, 39)]));
printRows(runStatement('SELECT title FROM notes WHERE user_id IN (?, ?, ?) ORDER BY 1', [2, 3, 4]));
$page = $pdo->prepare('SELECT n.title, n.payload, u.* FROM notes n JOIN users u USING (user_id) ORDER BY n.amount DESC LIMIT ?, ?');
$page->bindValue(1, 2, PDO::PARAM_INT);
$page->bindValue(2, 8, PDO::PARAM_INT);
$page->execute();
printRows($page);
if ($argv[1] === 'native') {
    // A server accepts a string as a parameter of LIMIT.
    $page->execute([1, 3]);
    printRows($page);
}
$pdo->query('SELECT SQL_CALC_FOUND_ROWS title FROM notes ORDER BY title LIMIT 2')->fetchAll();
printRows($pdo->query('SELECT FOUND_ROWS()'));

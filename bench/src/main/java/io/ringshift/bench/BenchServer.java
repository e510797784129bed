package io.ringshift.bench;

import com.google.common.primitives.Longs;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.sandbox.MysqlServer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** One shard's server, with the benchmark's own connection to it. */
record BenchServer(String name, MysqlServer mysql, AdminConnection connection) implements AutoCloseable {
    static final String DATABASE = "shop";

    static BenchServer create(String name, MysqlServer mysql) {
        // Without TLS, only this first login can fetch the server's key. Later ones find the account in its cache.
        mysql.execute("", "CREATE DATABASE " + DATABASE);
        return new BenchServer(name, mysql, open(name, mysql));
    }

    private static AdminConnection open(String name, MysqlServer mysql) {
        return AdminConnection.open(
                name, MysqlUrl.parse(mysql.url(DATABASE)), new Credentials(mysql.user(), mysql.password()));
    }

    /** Opens another connection, which the caller closes. */
    AdminConnection open() {
        return open(name, mysql);
    }

    void resetDatabase() {
        connection.update("DROP DATABASE " + DATABASE);
        connection.update("CREATE DATABASE " + DATABASE);
        connection.update("USE " + DATABASE);
        connection.update("FLUSH BINARY LOGS");
        connection.update("PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY");
    }

    long getBinlogBytes() {
        return connection.queryList("SHOW BINARY LOGS", row -> row.getLong(2)).stream()
                .mapToLong(Long::longValue)
                .sum();
    }

    Path getDataDirectory() {
        return Path.of(connection.queryString("SELECT @@datadir").orElseThrow());
    }

    /** Empty if it runs in a container. */
    Optional<ProcessHandle> findProcess() {
        try {
            String pid = Files.readString(getDataDirectory()
                    .resolve(connection.queryString("SELECT @@pid_file").orElseThrow()));
            return Optional.ofNullable(Longs.tryParse(pid.strip())).flatMap(ProcessHandle::of);
        } catch (IOException e) {
            return Optional.empty();
        }
    }

    @Override
    public void close() {
        connection.close();
        mysql.close();
    }
}

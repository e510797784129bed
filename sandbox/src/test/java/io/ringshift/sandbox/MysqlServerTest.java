package io.ringshift.sandbox;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MysqlServerTest {
    private final MysqlServer shared = SharedServers.mysql(0);

    static String queryString(MysqlServer server, String database, String query) throws SQLException {
        try (Connection connection = server.connect(database);
                ResultSet row = connection.createStatement().executeQuery(query)) {
            assertThat(row.next()).isTrue();
            return row.getString(1);
        }
    }

    @Test
    void serversHaveUniqueIdsAndDurableRowBinlog() throws SQLException {
        List<MysqlServer> servers = MysqlServer.start(2);
        try (MysqlServer first = servers.get(0);
                MysqlServer second = servers.get(1)) {
            for (String identity : List.of("SELECT @@server_id", "SELECT @@server_uuid")) {
                assertThat(queryString(first, "", identity)).isNotEqualTo(queryString(second, "", identity));
            }
            String settings = "SELECT CONCAT_WS(' ', @@bind_address, @@log_bin, @@binlog_format, @@local_infile,"
                    + " @@sync_binlog, @@innodb_flush_log_at_trx_commit)";
            assertThat(queryString(first, "", settings)).isEqualTo("127.0.0.1 1 ROW 1 1 1");
            assertThat(first.password()).isNotEmpty().isEqualTo(second.password());
            assertThat(first.url("shop")).isEqualTo("mysql://admin@127.0.0.1:" + first.port() + "/shop");
        }
    }

    @Test
    @Tag("long")
    void keepsItsPortDataAndOptionsAcrossACrashAndAStop() throws SQLException {
        Path data;
        try (MysqlServer server = MysqlServer.start("--skip-log-bin")) {
            data = Path.of(queryString(server, "", "SELECT @@datadir"));
            server.execute("", "CREATE DATABASE d", "CREATE TABLE d.t (id INT PRIMARY KEY)", "INSERT d.t VALUES (7)");
            for (Runnable end : List.<Runnable>of(server::kill, server::stop)) {
                end.run();
                assertThatThrownBy(() -> server.connect("")).isInstanceOf(SQLException.class);
                server.restart();
                assertThat(queryString(server, "d", "SELECT CONCAT(id, ' ', @@log_bin) FROM t"))
                        .isEqualTo("7 0");
            }
        }
        assertThat(data.getParent()).doesNotExist();
    }

    @Test
    void onlyAdminAccountIsUnlockedAndPasswordIsNotExposed() throws Exception {
        assertThat(queryString(shared, "mysql", "SELECT GROUP_CONCAT(user) FROM user WHERE account_locked = 'N'"))
                .isEqualTo("admin");
        assertThat(ProcessHandle.current().descendants().flatMap(child -> child.info().commandLine().stream()))
                .anyMatch(line -> line.contains("--port=" + shared.port()))
                .noneMatch(line -> line.contains(shared.password()));
        assertThat(Files.getPosixFilePermissions(shared.clientOptionsFile()))
                .isEqualTo(PosixFilePermissions.fromString("rw-------"));
    }

    @Test
    void runsAScriptWithDelimitersAndStopsAtAnError(@TempDir Path directory) throws Exception {
        String database = SharedServers.uniqueName("script");
        Path script = Files.writeString(directory.resolve("a script.sql"), """
                CREATE DATABASE %1$s; USE %1$s;
                DELIMITER //
                CREATE FUNCTION f() RETURNS TEXT DETERMINISTIC BEGIN RETURN 'é;'; END//
                DELIMITER ;
                SELECT * FROM missing;
                DROP FUNCTION f;
                """.formatted(database));

        assertThatThrownBy(() -> shared.source(script)).hasMessageContaining("line 5");
        assertThat(queryString(shared, database, "SELECT f()")).isEqualTo("é;");
    }

    @Test
    void reportsOptionRejectedByMysqld() {
        assertThatThrownBy(() -> MysqlServer.start("--no-such-option=1"))
                .isInstanceOf(SandboxException.class)
                .hasMessageContaining("no-such-option");
    }
}

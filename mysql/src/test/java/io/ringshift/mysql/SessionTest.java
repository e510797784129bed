package io.ringshift.mysql;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.MysqlServer;
import org.junit.jupiter.api.Test;

class SessionTest {
    private static AdminConnection open(MysqlServer server) {
        return AdminConnection.open(
                "The server", MysqlUrl.parse(server.url("shop")), new Credentials(server.user(), server.password()));
    }

    @Test
    void serverDefaultsDoNotAffectReadsOrWrites() {
        try (MysqlServer server = MysqlServer.start()) {
            server.execute(
                    "",
                    "CREATE DATABASE shop",
                    "SET sql_generate_invisible_primary_key = ON",
                    "CREATE TABLE shop.t (c CHAR(5), at TIMESTAMP NULL)",
                    "INSERT INTO shop.t VALUES ('a', FROM_UNIXTIME(1)), ('b', NULL), ('c', NULL)",
                    "SET GLOBAL autocommit = 0, GLOBAL completion_type = CHAIN, GLOBAL sql_select_limit = 1,"
                            + " GLOBAL max_join_size = 1, GLOBAL sql_safe_updates = 1, GLOBAL time_zone = '+09:00',"
                            + " GLOBAL sql_mode = 'ANSI,TRADITIONAL,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH',"
                            + " GLOBAL show_gipk_in_create_table_and_information_schema = OFF");

            try (AdminConnection session = open(server);
                    AdminConnection other = open(server)) {
                assertThat(DatabaseSchema.read(session).getTable("t").findIdentityIndex())
                        .isPresent();
                assertThat(session.queryList("SELECT CONCAT_WS('|', c, at) FROM t", row -> row.getString(1)))
                        .containsExactly("a|1970-01-01 00:00:01", "b", "c");

                session.runInTransaction(() -> session.update("DELETE FROM t"));
                session.update("INSERT INTO t VALUES (?, 0)", "\\'x");
                assertThat(other.queryString("SELECT CONCAT(c, at) FROM t")).contains("\\'x0000-00-00 00:00:00");
            }
        }
    }
}

package io.ringshift.worker.demo;

import java.sql.ResultSet;
import java.sql.SQLException;

/** The fields of an order that the demo records for later verification. */
public record Order(long id, long user, long cents, long items) {
    static Order read(ResultSet row) throws SQLException {
        return new Order(row.getLong(1), row.getLong(2), row.getLong(3), row.getLong(4));
    }
}

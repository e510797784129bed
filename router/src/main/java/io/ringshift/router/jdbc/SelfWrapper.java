package io.ringshift.router.jdbc;

import java.sql.SQLException;
import java.sql.Wrapper;

/** A JDBC object that wraps no other: which shard serves it changes from one call to the next. */
interface SelfWrapper extends Wrapper {
    @Override
    default <T> T unwrap(Class<T> type) throws SQLException {
        if (!isWrapperFor(type)) {
            throw new SQLException(
                    "The ringshift driver's objects are not wrappers for " + type.getName() + ".", "S1009");
        }
        return type.cast(this);
    }

    @Override
    default boolean isWrapperFor(Class<?> type) throws SQLException {
        return RoutedConnection.requireArgument(type, "type").isInstance(this);
    }
}

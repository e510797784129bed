package io.ringshift.router.jdbc;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Answers {@link DatabaseMetaData} from the home shard, which has every table. */
record RoutedDatabaseMetaData(RoutedConnection connection, String url) implements InvocationHandler {
    static DatabaseMetaData of(RoutedConnection connection, String url) {
        return (DatabaseMetaData) Proxy.newProxyInstance(
                RoutedDatabaseMetaData.class.getClassLoader(),
                new Class<?>[] {DatabaseMetaData.class},
                new RoutedDatabaseMetaData(connection, url));
    }

    @Override
    @SuppressWarnings("ReferenceEquality")
    public @Nullable Object invoke(Object proxy, Method method, Object[] arguments) throws SQLException {
        return switch (method.getName()) {
            case "getConnection" -> connection;
            case "getURL", "toString" -> url;
            case "hashCode" -> System.identityHashCode(proxy);
            case "equals" -> proxy == arguments[0];
            case "isWrapperFor" -> getType(arguments).isInstance(proxy);
            case "unwrap" -> getType(arguments).isInstance(proxy) ? proxy : connection.unwrap(getType(arguments));
            case "supportsResultSetConcurrency" -> arguments[1].equals(ResultSet.CONCUR_READ_ONLY);
            default ->
                connection
                        .callOnHome(home -> invokeOnHome(home, method, arguments))
                        .orElse(null);
        };
    }

    private static Class<?> getType(Object[] arguments) throws SQLException {
        return RoutedConnection.requireArgument((Class<?>) arguments[0], "type");
    }

    private Optional<Object> invokeOnHome(Connection home, Method method, Object[] arguments) throws SQLException {
        try {
            MetaDataNameMapper names =
                    new MetaDataNameMapper(connection.getTableResolver(), method.getName(), arguments);
            Object result = method.invoke(home.getMetaData(), names.toPhysicalArguments());
            if (result instanceof ResultSet results) {
                try (results) {
                    return Optional.of(new RoutedResultSet(
                            names.toLogicalRows(results),
                            connection.getTemplateConnection(),
                            null,
                            ResultSet.TYPE_SCROLL_INSENSITIVE));
                }
            }
            return Optional.ofNullable(result);
        } catch (ReflectiveOperationException e) {
            throw e.getCause() instanceof SQLException cause ? cause : new SQLException(e);
        }
    }
}

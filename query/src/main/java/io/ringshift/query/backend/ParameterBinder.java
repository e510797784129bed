package io.ringshift.query.backend;

import java.sql.PreparedStatement;
import java.sql.SQLException;

/** As the {@link BindValue#argument} of a parameter, binds it through the setter that the application has called. */
@FunctionalInterface
public interface ParameterBinder {
    void bind(PreparedStatement statement, int index) throws SQLException;
}

package io.ringshift.query.backend;

import java.sql.SQLException;
import java.util.Set;
import java.util.regex.Pattern;

/** Removes a shard's suffix from the errors in which frameworks look for the name of a table or a constraint. */
final class ErrorNames {
    /** {@code Duplicate entry 'value' for key 'table.index'} */
    private static final Set<Integer> DUPLICATE_KEY_ERRORS = Set.of(1062, 1586);

    /** The violations of foreign keys and check constraints, whose messages quote only names. */
    private static final Set<Integer> CONSTRAINT_ERRORS = Set.of(1451, 1452, 3819);

    private ErrorNames() {}

    static SQLException removeSuffix(SQLException error, String suffix) {
        boolean isDuplicateKey = DUPLICATE_KEY_ERRORS.contains(error.getErrorCode());
        if (suffix.isEmpty() || !(isDuplicateKey || CONSTRAINT_ERRORS.contains(error.getErrorCode()))) {
            return error;
        }
        String following = isDuplicateKey ? "(?=\\.[^']*'[^']*$)" : "(?=`,|` \\(|` FOREIGN|'|_(ibfk|chk)_\\d)";
        return new SQLException(
                String.valueOf(error.getMessage()).replaceAll(Pattern.quote(suffix) + following, ""),
                error.getSQLState(),
                error.getErrorCode());
    }
}

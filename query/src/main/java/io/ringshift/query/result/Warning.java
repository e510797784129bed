package io.ringshift.query.result;

import org.jspecify.annotations.Nullable;

/** One row of {@code SHOW WARNINGS}. {@code level} is {@code Note}, {@code Warning} or {@code Error}. */
public record Warning(
        String level, String message, @Nullable String sqlState, int errorNumber) {
    public Warning(String message, @Nullable String sqlState, int errorNumber) {
        this("Warning", message, sqlState, errorNumber);
    }
}

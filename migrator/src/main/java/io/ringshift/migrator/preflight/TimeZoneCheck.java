package io.ringshift.migrator.preflight;

import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SessionSettings;
import java.util.Optional;

/** A target's server accepts the home shard's time zone, which clients set in every session. */
final class TimeZoneCheck {
    private TimeZoneCheck() {}

    /** Changes the time zone of {@code target}, so the caller must not reuse that session. */
    static Optional<ValidationIssue> check(SessionSettings homeSettings, AdminConnection target) {
        try {
            target.update("SET time_zone = " + homeSettings.getExpression(SessionSettings.TIME_ZONE));
            return Optional.empty();
        } catch (MysqlException e) {
            if (e.is(ErrorCategory.TIME_ZONE)) {
                return Optional.of(ValidationIssue.blocksMove(e.getMessage(), ""));
            }
            throw e;
        }
    }
}

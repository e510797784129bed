package io.ringshift.admin.shard;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.util.Arrays;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Validates that a shard runs MySQL 8.0.19 or later. */
final class ServerVersion {
    private static final int UNKNOWN_VARIABLE = 1193;
    private static final int[] MIN_VERSION = {8, 0, 19};
    private static final Pattern VERSION_PATTERN = Pattern.compile("(\\d{1,4})\\.(\\d{1,4})\\.(\\d{1,4}).*");

    private ServerVersion() {}

    /** A session on the shard's server, if that is one which ringshift supports. */
    static AdminConnection openSupportedServer(AdminConnectionPool adminPool, Shard shard) {
        try (AdminConnection session = adminPool.openServer(shard)) {
            String version = session.queryString("SELECT VERSION()").orElse("");
            if (!isSupported(version)) {
                throw createUnsupportedError(shard, version);
            }
        } catch (MysqlException e) {
            // An unsupported server rejects the initial session settings, before its version can be queried.
            throw e.getSqlException().getErrorCode() == UNKNOWN_VARIABLE
                    ? createUnsupportedError(shard, "MariaDB or an old MySQL")
                    : e;
        }
        return adminPool.openServer(shard);
    }

    static boolean isSupported(String version) {
        Matcher matcher = VERSION_PATTERN.matcher(version);
        if (!matcher.matches() || version.contains("MariaDB")) {
            return false;
        }
        int[] parts = IntStream.rangeClosed(1, 3)
                .map(i -> Integer.parseInt(matcher.group(i)))
                .toArray();
        return Arrays.compare(parts, MIN_VERSION) >= 0;
    }

    private static RingshiftException createUnsupportedError(Shard shard, String version) {
        return RingshiftException.refused(
                ErrorCode.SERVER_MISCONFIGURED,
                AdminConnectionPool.describe(shard) + " runs " + version
                        + ". Use a server with MySQL 8.0.19 or later.");
    }
}

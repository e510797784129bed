package io.ringshift.mysql;

import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.util.Arrays;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Checks the version of Connector/J, whose internal classes the driver extends. */
public final class ConnectorVersion {
    /** The major and minor numbers of the versions that the driver is tested on. */
    private static final int[] MIN_VERSION = {9, 0};

    private static final int[] MAX_VERSION = {26, 10};
    private static final String FOUND_VERSION = readVersion();
    private static final boolean IS_SUPPORTED = isSupported(FOUND_VERSION);

    private ConnectorVersion() {}

    /** Throws if the class path has no Connector/J of a supported version. */
    public static void requireSupported() throws SQLException {
        if (!IS_SUPPORTED) {
            throw new SQLNonTransientConnectionException(
                    "The version of MySQL Connector/J on the class path is " + FOUND_VERSION
                            + ", but ringshift supports "
                            + MIN_VERSION[0] + "." + MIN_VERSION[1] + " to " + MAX_VERSION[0] + "." + MAX_VERSION[1]
                            + ". Declare such a version of com.mysql:mysql-connector-j. With Spring Boot, set the"
                            + " property mysql.version.",
                    "08001");
        }
    }

    static boolean isSupported(String version) {
        Matcher parts = Pattern.compile("(\\d{1,9})\\.(\\d{1,9})").matcher(version);
        if (!parts.lookingAt()) {
            return false;
        }
        int[] numbers = {Integer.parseInt(parts.group(1)), Integer.parseInt(parts.group(2))};
        return Arrays.compare(MIN_VERSION, numbers) <= 0 && Arrays.compare(numbers, MAX_VERSION) <= 0;
    }

    /** Uses reflection, because the compiler would inline the constant of the version that it compiles against. */
    private static String readVersion() {
        try {
            return String.valueOf(Class.forName("com.mysql.cj.Constants")
                    .getField("CJ_VERSION")
                    .get(null));
        } catch (ReflectiveOperationException e) {
            return "unknown (" + e + ")";
        }
    }
}

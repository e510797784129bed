package io.ringshift.connectors.postgresql;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import io.ringshift.mysql.TlsPinning;
import java.net.URL;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Parsed URL of a PostgreSQL schema: {@value #FORM}.
 *
 * @param sslMode null if the URL has no TLS option
 */
public record PostgresUrl(
        String user,
        String address,
        String database,
        String schema,
        @Nullable String sslMode,
        @Nullable String sslRootCert) {
    private static final String FORM =
            "postgresql://USER@HOST[:PORT]/DATABASE[?schema=NAME][&sslmode=MODE][&sslrootcert=FILE]";
    private static final int DEFAULT_PORT = 5432;
    private static final List<String> OPTIONS = List.of("schema", "sslmode", "sslrootcert");
    private static final List<String> SSL_MODES = List.of("disable", "prefer", "require", "verify-ca", "verify-full");
    private static final Pattern URL = Pattern.compile("(?i)postgres(?:ql)?://(?<user>[^/@:?]+)@"
            + "(?<host>[\\w.-]+|\\[[0-9a-f:.]+])(?::(?<port>[0-9]{1,5}))?/(?<database>[^/?&]+)(?:\\?(?<options>.+))?");

    /** Throws {@link IllegalArgumentException}, with a message that never repeats the URL, for any other form. */
    public static PostgresUrl parse(String url) {
        Matcher parts = URL.matcher(url.strip());
        if (!parts.matches()) {
            throw new IllegalArgumentException("a PostgreSQL URL must have the form " + FORM + ".");
        }
        int port = parts.group("port") == null ? DEFAULT_PORT : Integer.parseInt(parts.group("port"));
        if (port < 1 || port > 65_535) {
            throw new IllegalArgumentException("the port " + port + " is not between 1 and 65535.");
        }
        Map<String, String> options = parts.group("options") == null ? Map.of() : parseOptions(parts.group("options"));
        String rootCert = options.get("sslrootcert");
        String mode = options.getOrDefault("sslmode", rootCert == null ? "prefer" : "verify-ca")
                .toLowerCase(Locale.ROOT);
        if (!SSL_MODES.contains(mode)) {
            throw new IllegalArgumentException("sslmode must be one of " + String.join(", ", SSL_MODES) + ".");
        }
        if (rootCert != null && !mode.startsWith("verify")) {
            throw new IllegalArgumentException("sslrootcert needs the sslmode verify-ca or verify-full.");
        }
        return new PostgresUrl(
                validateName(decodeUrlPart(parts.group("user"))),
                parts.group("host") + ":" + port,
                validateName(decodeUrlPart(parts.group("database"))),
                validateName(options.getOrDefault("schema", "public")),
                options.containsKey("sslmode") || rootCert != null ? mode : null,
                rootCert);
    }

    private static Map<String, String> parseOptions(String query) {
        Map<String, String> options = new HashMap<>();
        for (String option : Splitter.on('&').split(query)) {
            List<String> pair = Splitter.on('=').limit(2).omitEmptyStrings().splitToList(option);
            String name = pair.size() < 2 ? "" : pair.get(0).toLowerCase(Locale.ROOT);
            if (!OPTIONS.contains(name) || options.put(name, decodeUrlPart(pair.get(1))) != null) {
                throw new IllegalArgumentException("a PostgreSQL URL takes the options " + String.join(", ", OPTIONS)
                        + ", each once and with a value.");
            }
        }
        return options;
    }

    private static String decodeUrlPart(String part) {
        return URLDecoder.decode(part.replace("+", "%2B"), UTF_8);
    }

    private static String validateName(String name) {
        if (!Identifiers.fitsMaxLength(name) || name.contains("\0")) {
            throw new IllegalArgumentException("a PostgreSQL identifier must have at most 63 bytes, and no NUL.");
        }
        return name;
    }

    /** Without a TLS option, a server that has offered TLS to this process must keep offering it. */
    String getEffectiveSslMode() {
        return Objects.requireNonNullElse(sslMode, TlsPinning.hasOfferedTls(address) ? "require" : "prefer");
    }

    /** Returns {@code url} with {@code sslmode=require}, unless it has TLS options of its own. */
    public static String pinTls(String url) {
        return parse(url).sslMode() != null ? url : url.strip() + (url.contains("?") ? "&" : "?") + "sslmode=require";
    }

    String toJdbcUrl() {
        return "jdbc:postgresql://" + address + "/" + URLEncoder.encode(database, UTF_8);
    }

    /** Returns the quoted, schema-qualified name of {@code table}. */
    String qualifyTableName(String table) {
        return Identifiers.quote(schema) + "." + Identifiers.quote(table);
    }
}

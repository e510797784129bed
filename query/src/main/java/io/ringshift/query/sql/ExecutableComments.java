package io.ringshift.query.sql;

import io.ringshift.mysql.SqlDialect;
import io.ringshift.mysql.SqlScanner;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.result.QueryException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Resolves executable comments as one server version does, so that every shard receives the same plain SQL.
 *
 * @param serverVersion in the form that comments use, such as 80402 for 8.4.2
 */
public record ExecutableComments(int serverVersion, boolean isMariaDb) {
    /** For text that is tokenized without a server. */
    public static final ExecutableComments OLDEST_SERVER = new ExecutableComments(80_000, false);

    private static final Pattern SERVER_VERSION = Pattern.compile("(\\d+)\\.(\\d+)\\.(\\d+)");
    private static final Pattern MYSQL_OPENER = Pattern.compile("/\\*!(\\d{6}(?=\\s)|\\d{5})?");
    private static final Pattern MARIADB_OPENER = Pattern.compile("/\\*M?!(\\d{5,6})?");

    /** MariaDB skips the comments of these MySQL versions, whose syntax it lacks. */
    private static final int FIRST_MYSQL_ONLY_VERSION = 50_700;

    private static final int LAST_MYSQL_ONLY_VERSION = 99_999;

    /** {@code version} is the value of {@code @@version}. */
    public static ExecutableComments forServer(String version) {
        Matcher parts = SERVER_VERSION.matcher(version);
        return !parts.lookingAt()
                ? OLDEST_SERVER
                : new ExecutableComments(
                        Integer.parseInt(parts.group(1)) * 10_000
                                + Integer.parseInt(parts.group(2)) * 100
                                + Integer.parseInt(parts.group(3)),
                        version.contains("MariaDB"));
    }

    /** Whether the block comment at {@code offset} is an executable one. */
    boolean isExecutable(String sql, int offset) {
        return sql.startsWith("/*!", offset) || (isMariaDb && sql.startsWith("/*M!", offset));
    }

    /** Returns {@code sql} without the markers of the comments that the server runs, and without those that it skips. */
    String resolve(String sql, SqlDialect dialect) throws QueryException {
        SqlScanner scanner = new SqlScanner(sql, dialect, false);
        Matcher opener = (isMariaDb ? MARIADB_OPENER : MYSQL_OPENER).matcher(sql);
        StringBuilder resolved = new StringBuilder(sql.length());
        int copiedOffset = 0;
        boolean isInComment = false;
        for (SqlToken token = scanner.readNext(); token.kind() != SqlToken.Kind.NONE; token = scanner.readNext()) {
            int start = token.start();
            int end;
            if (token.kind() == SqlToken.Kind.UNCLOSED) {
                throw SqlLexer.createSyntaxError("a " + token.text() + " is not closed");
            } else if (isInComment && sql.startsWith("*/", start)) {
                isInComment = false;
                end = start + 2;
            } else if (token.kind() != SqlToken.Kind.COMMENT
                    || !opener.region(start, sql.length()).lookingAt()) {
                continue;
            } else if (!isExecuted(opener)) {
                end = findCommentEnd(sql, opener.end());
            } else if (isInComment) {
                throw SqlLexer.createSyntaxError("a /*! */ comment contains another one");
            } else {
                isInComment = true;
                end = opener.end();
            }
            resolved.append(sql, copiedOffset, start);
            appendSeparator(resolved, end == sql.length() || Character.isWhitespace(sql.charAt(end)));
            copiedOffset = end;
            scanner.skipTo(end);
        }
        if (isInComment) {
            throw SqlLexer.createSyntaxError("a comment is not closed");
        }
        return resolved.append(sql, copiedOffset, sql.length()).toString();
    }

    private boolean isExecuted(Matcher opener) {
        int version = opener.group(1) == null ? 0 : Integer.parseInt(opener.group(1));
        boolean isMysqlOnly = version >= FIRST_MYSQL_ONLY_VERSION
                && version <= LAST_MYSQL_ONLY_VERSION
                && opener.group().startsWith("/*!");
        return version <= serverVersion && !(isMariaDb && isMysqlOnly);
    }

    /** The server ignores quotes in a skipped comment, and allows one level of comments in it. */
    private static int findCommentEnd(String sql, int from) throws QueryException {
        boolean isNested = false;
        for (int i = from; i < sql.length(); i++) {
            if (sql.startsWith(isNested ? "*/" : "/*", i)) {
                isNested = !isNested;
                i++;
            } else if (sql.startsWith("*/", i)) {
                return i + 2;
            }
        }
        throw SqlLexer.createSyntaxError("a comment is not closed");
    }

    /** Keeps the tokens around a removed marker apart. A space after two minus signs would start a line comment. */
    private static void appendSeparator(StringBuilder resolved, boolean isBeforeWhitespace) {
        char last = resolved.isEmpty() ? ' ' : resolved.charAt(resolved.length() - 1);
        if (last == '-') {
            resolved.append("/**/");
        } else if (!isBeforeWhitespace && !Character.isWhitespace(last)) {
            resolved.append(' ');
        }
    }
}

package io.ringshift.query.execute;

import io.ringshift.cluster.ShardConnections.ShardConnection;
import io.ringshift.query.plan.TableResolver;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.scatter.Volatility;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Gives all parts of a write one start time, as {@code NOW()} and {@code CURRENT_TIMESTAMP} have on one server. */
final class StatementClock {
    private static final Pattern HINT_COMMENT = Pattern.compile("(?s)\\s*+/\\*\\+(.*?)\\*/");
    private static final Pattern TIMESTAMP_HINT = Pattern.compile("(?i)SET_VAR\\s*\\(\\s*`?timestamp");

    private StatementClock() {}

    /** Whether {@code write}, or a default or trigger of its tables, may read the start time, and it has none yet. */
    static boolean isUsed(StatementExecutor executor, BoundStatement write) {
        TokenizedStatement text = write.text();
        TableResolver tables = executor.router.getTableResolver();
        return !TIMESTAMP_HINT.matcher(readHints(text)).find()
                && (text.anyMatch(i -> Volatility.readsClock(text, i))
                        || (!text.getVerb().equals("DELETE")
                                && TableRef.findAll(text).stream()
                                        .anyMatch(table -> tables.mayStoreClock(table.name()))));
    }

    static String read(StatementExecutor executor, ShardConnection shardConnection) throws QueryException {
        return GatherExecutor.readVariable(executor.createStep(false), shardConnection, "SELECT @@timestamp");
    }

    /** Returns the optimizer hints that follow the verb of {@code write}, without their comment's delimiters. */
    static String readHints(TokenizedStatement write) {
        Matcher comment = HINT_COMMENT
                .matcher(write.sql)
                .region(write.getToken(write.getVerbIndex()).end(), write.sql.length());
        return comment.lookingAt() ? comment.group(1) : "";
    }

    /** Returns {@code write} with the start time {@code timestamp}. The server reads only the first hint comment. */
    static ShardStatement apply(BoundStatement write, String timestamp) {
        return new SqlRewriter(write)
                .insertAfter(
                        write.text().getVerbIndex(),
                        " /*+ SET_VAR(timestamp = " + timestamp + ") " + readHints(write.text()) + " */ ")
                .build();
    }
}

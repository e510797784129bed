package io.ringshift.proxy;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.query.sql.TokenizedStatement;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/**
 * Builds the text with which a server answers a write, such as {@code Rows matched: 2  Changed: 1  Warnings: 0}, from the
 * replies to the statements that have carried it out. Clients parse that text.
 */
final class UpdateInfo {
    private static final Pattern NUMBER = Pattern.compile("\\d+");
    private static final byte[] NONE = new byte[0];

    /** The first letter after the R: {@code Rows matched}, and not {@code Records}. */
    private static final byte UPDATE_MARKER = 'o';

    private int replyCount;
    private byte[] firstInfo = NONE;
    private long firstUpdateCount;
    private long matchedCount;
    private long changedCount;
    private long recordCount;
    private long duplicateCount;

    synchronized void add(byte[] info, long updateCount) {
        // Most statements have one reply, which needs no parsing.
        if (replyCount++ == 0) {
            firstInfo = info;
            firstUpdateCount = updateCount;
        } else {
            addCounts(info, updateCount);
        }
    }

    private void addCounts(byte[] info, long updateCount) {
        long[] numbers = NUMBER.matcher(new String(info, UTF_8))
                .results()
                .map(MatchResult::group)
                .mapToLong(Long::parseLong)
                .toArray();
        if (numbers.length < 2) {
            // An insert of one row has no text, and counts a row that it has replaced or updated twice.
            recordCount++;
            duplicateCount += updateCount > 1 ? 1 : 0;
        } else if (info[1] == UPDATE_MARKER) {
            matchedCount += numbers[0];
            changedCount += numbers[1];
        } else {
            recordCount += numbers[0];
            duplicateCount += numbers[1];
        }
    }

    /** Call it once. {@code updateCount} is that of the whole statement, and is of matched rows if {@code countsMatchedRows}. */
    synchronized byte[] format(TokenizedStatement text, long updateCount, int warningCount, boolean countsMatchedRows) {
        String verb = text.getVerb();
        // Unlike a shard's own LOAD DATA, one that ran as inserts has no count of deleted rows.
        boolean isRewrittenLoad = verb.equals("LOAD")
                && NUMBER.matcher(new String(firstInfo, UTF_8)).results().count() < 4;
        if (replyCount <= 1 && !isRewrittenLoad && (firstInfo.length > 0 || !verb.equals("UPDATE"))) {
            return firstInfo;
        } else if (replyCount > 0) {
            addCounts(firstInfo, firstUpdateCount);
        }
        long skippedCount = Math.max(0, recordCount - updateCount);
        long replacedCount = Math.max(0, updateCount - recordCount);
        // A row that moves to another shard is inserted and deleted, so no shard reports it as updated.
        long movedCount = Math.max(0, updateCount - (countsMatchedRows ? matchedCount : changedCount));
        String counts = switch (verb) {
            case "UPDATE" ->
                "Rows matched: " + (matchedCount + movedCount) + "  Changed: " + (changedCount + movedCount);
            case "LOAD" -> "Records: " + recordCount + "  Deleted: " + replacedCount + "  Skipped: " + skippedCount;
            case "INSERT", "REPLACE" ->
                "Records: " + recordCount + "  Duplicates: "
                        + (text.hasKeyword("IGNORE") ? Math.max(skippedCount, duplicateCount) : duplicateCount);
            default -> "";
        };
        return counts.isEmpty() ? NONE : (counts + "  Warnings: " + warningCount).getBytes(UTF_8);
    }
}

package io.ringshift.cluster.validation;

import io.ringshift.mysql.Column;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.TableRule;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Validates that text keys which are equal under their collation have the same key bytes, and therefore the same slot.
 */
public final class KeyCollationValidator {
    /** The binary collations of character sets in which each text has one encoding and one form in Unicode. */
    private static final Set<String> EXACT_COLLATIONS =
            Set.of("utf8mb4_bin", "utf8mb4_0900_bin", "utf8mb3_bin", "utf8_bin", "ascii_bin", "latin1_bin");

    /**
     * The collations that give each printable ASCII character exactly one primary weight, which is independent of the
     * adjacent characters and shared at most with its other case. Two such strings are then equal only if they differ
     * in nothing but case and trailing spaces. {@code CollationRuleTest} proves this against the server.
     */
    private static final Pattern ASCII_SAFE_COLLATIONS = Pattern.compile("""
            utf8(mb3|mb4)?_(general|general_mysql500|unicode|unicode_520|tolower|esperanto|estonian|german2|hungarian
                |icelandic|latvian|persian|polish|romanian|sinhala|slovenian|spanish|swedish|turkish|vietnamese)_ci
            |utf8mb4_((bg|de_pb|eo|es|gl|is|mn_cyrl|pl|ro|ru|sl|sv|vi)_)?0900_(ai_ci|as_cs)
            |utf8mb4_(0900_as_ci|ja_0900_as_cs|ja_0900_as_cs_ks|zh_0900_as_cs)
            |latin1_(general_cs|(danish|general|german1|german2|spanish|swedish)_ci)
            |(armscii8|ascii|cp1250|cp1251|cp1256|cp1257|cp850|cp852|cp866|greek|hebrew|keybcs2|koi8r|latin2|latin7
                |macroman)_general_ci
            |(cp932|eucjpms|ujis)_japanese_ci|euckr_korean_ci|gb18030_chinese_ci
            """, Pattern.COMMENTS);

    private KeyCollationValidator() {}

    /** Whether the column can be a {@link KeyType#TEXT} key. */
    static boolean isBinary(Column column) {
        return EXACT_COLLATIONS.contains(column.collation());
    }

    /** Whether a column with this collation can be a {@link KeyType#FOLDED_TEXT} key. */
    public static boolean isAsciiSafe(String collation) {
        return ASCII_SAFE_COLLATIONS.matcher(collation).matches();
    }

    public static Optional<ValidationIssue> check(String subject, Column column) {
        return isBinary(column) || isAsciiSafe(column.collation())
                ? Optional.empty()
                : Optional.of(ValidationIssue.blocksAdd(
                        subject + describeProblem(column),
                        "Convert the column to utf8mb4, with a collation such as utf8mb4_bin or utf8mb4_0900_ai_ci."));
    }

    /** Checks a table that was registered before its collation was rejected. The remedy changes no row's slot. */
    static Optional<ValidationIssue> checkRegistered(TableRule rule, Column column) {
        if (rule.requireShardKey().type() != KeyType.FOLDED_TEXT
                || isBinary(column)
                || isAsciiSafe(column.collation())) {
            return Optional.empty();
        }
        String table = rule.isDerived() ? rule.requireDerivedTableSpec().source() : rule.name();
        return Optional.of(ValidationIssue.blocksMove(
                "The key column " + rule.name() + "." + column.name() + describeProblem(column),
                rule.isDerived()
                        ? "Run 'table remove " + rule.name() + "', and then 'table "
                                + (rule.isIndex() ? "index " : "mirror ") + table + " --key " + column.name()
                                + (rule.isIndex() ? "" : " --as " + rule.name()) + "'."
                        : "On each shard's server, change that column of " + table
                                + " to the collation utf8mb4_0900_ai_ci or utf8mb4_general_ci with ALTER TABLE ... MODIFY."
                                + " No row changes its slot."));
    }

    private static String describeProblem(Column column) {
        return " has the character set " + column.charset() + " and the collation " + column.collation()
                + ", which is not on the list of safe collations: equal keys could be on different shards.";
    }
}

package io.ringshift.query.route;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import com.google.common.base.Utf8;
import io.ringshift.cluster.RoutingScope;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.ShardKeyAnalyzer;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ConstantExpression;
import io.ringshift.query.sql.ConstantExpression.BinaryLiteral;
import io.ringshift.query.sql.ConstantExpression.Collation;
import io.ringshift.query.sql.EncodedText;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.query.text.CharacterSets;
import io.ringshift.query.text.TextCodec;
import io.ringshift.ring.FixedShardingLayout;
import io.ringshift.ring.KeyCollation;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.TableRule;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.Charset;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Converts SQL values to shard keys, but only where MySQL's conversion of the value is known exactly.
 *
 * @param usesUtf8 whether statements are sent in utf8mb4
 * @param connectionCodec that of the character set to which the server converts a literal without an introducer
 */
record ShardKeyConverter(boolean usesUtf8, TextCodec connectionCodec) {
    private static final Pattern DIGITS = Pattern.compile("[+-]?[0-9]{1,20}");
    /** MySQL may compare such text as a double, which holds 15 digits. */
    private static final Pattern PADDED = Pattern.compile(" *+([+-]?[0-9]{1,15})(?:\\.0*+)? *+");

    private static final CharMatcher PRINTABLE = CharMatcher.inRange(' ', '~');
    private static final Charset LATIN1 = Charset.forName("windows-1252");
    /** From this magnitude up, several integers convert to the same double. */
    private static final double MIN_INEXACT_DOUBLE = 0x1p53;

    private static final int MAX_DIGITS = 65;
    private static final Set<String> ASCII_SUPERSETS = Set.of("latin1", "ascii");

    static ShardKeyConverter of(SchemaCatalog.ServerSettings server) {
        return new ShardKeyConverter(server.usesUtf8(), server.getConnectionCodec());
    }

    /**
     * Returns the keys that {@code constraints} allow, or null if a value could match several keys. NULL matches none. Past two
     * keys, it keeps only one for each slot, which bounds the memory for long lists.
     */
    @Nullable
    Set<ShardKeyValue> findKeys(BoundStatement statement, List<ShardKeyAnalyzer.KeyConstraint> constraints) {
        Set<ShardKeyValue> found = new HashSet<>(2);
        Set<RoutingScope> scopes = new HashSet<>(0);
        for (ShardKeyAnalyzer.KeyConstraint constraint : constraints) {
            for (Span span : constraint.values()) {
                ConstantExpression.Result result = evaluateConstant(statement, span, constraint.table());
                ShardKeyValue key = constraint.slotIdColumn() != null
                        ? ShardKeyValue.fromSlotId(constraint.slotIdColumn(), result.value())
                        : comparesAsColumn(constraint, result.collation())
                                ? findMatchingKey(
                                        constraint.table(),
                                        coerce(constraint.table(), constraint.charset(), result.value()))
                                : null;
                if (key == null && result.value() != BindValue.Marker.NULL) {
                    return null;
                } else if (key != null && (found.size() < 2 || scopes.add(key.scope()))) {
                    found.add(key);
                }
            }
        }
        return constraints.isEmpty() ? null : found;
    }

    /** Whether a comparison under {@code collation} matches no more keys than one under the key column's own. */
    private static boolean comparesAsColumn(ShardKeyAnalyzer.KeyConstraint constraint, Collation collation) {
        return switch (constraint.table().requireShardKey().type()) {
            case INTEGER, SLOT -> true;
            case BINARY -> collation == Collation.COERCIBLE || collation == Collation.IMPLICIT;
            case TEXT, FOLDED_TEXT, COLLATED_TEXT ->
                collation == Collation.COERCIBLE
                        || collation == Collation.EXPLICIT_BINARY
                        || (collation == Collation.IMPLICIT
                                && constraint.charset().equals("utf8mb4"));
        };
    }

    /** Returns the value that a key column receives from the constant expression at {@code span}. */
    Object evaluate(BoundStatement statement, Span span, TableRule table, String charset) {
        return coerce(table, charset, evaluateConstant(statement, span, table).value());
    }

    /** Evaluates {@code span} as a key of {@code table}, with the conversion of its literals to the connection's character set. */
    private ConstantExpression.Result evaluateConstant(BoundStatement statement, Span span, TableRule table) {
        if (statement.getArgument(span) instanceof EncodedText encoded) {
            // Ill-formed utf8mb4 has no introducer, so the server converts it to the connection's character set.
            boolean isConverted = encoded.text() == null && !encoded.charset().equals(connectionCodec.name());
            Object value =
                    table.requireShardKey().type() == KeyType.BINARY && !isConverted ? encoded.bytes() : encoded.text();
            return new ConstantExpression.Result(value == null ? BindValue.Marker.OPAQUE : value, Collation.COERCIBLE);
        } else if (table.requireShardKey().type() == KeyType.BINARY
                && isLatin1Hex(statement.text(), span)
                && statement.getValue(span.to() - 1) instanceof byte[] bytes) {
            // A binary column takes the bytes unconverted.
            return new ConstantExpression.Result(bytes, Collation.COERCIBLE);
        } else if (!usesUtf8 || connectionCodec.name().equals("utf8mb4")) {
            return ConstantExpression.evaluate(statement, span, usesUtf8);
        } else if (statement.getValue(span) instanceof String text) {
            return new ConstantExpression.Result(convertLiteral(text, table), Collation.COERCIBLE);
        }
        TokenizedStatement text = statement.text();
        boolean dependsOnCharset = text.anyMatch(
                span,
                i -> text.getToken(i).is("CHAR")
                        || (statement.getValue(i) instanceof String literal
                                && !text.getToken(i - 1).word().startsWith("_")
                                && !hasUtf8Bytes(literal)));
        return ConstantExpression.evaluate(statement, span, !dependsOnCharset);
    }

    private static boolean isLatin1Hex(TokenizedStatement text, Span span) {
        return span.to() == span.from() + 2
                && text.getToken(span.from()).is("_LATIN1")
                && text.getToken(span.from() + 1).kind() == SqlToken.Kind.HEX;
    }

    /** Whether {@code text} has the same bytes in the connection's character set as in UTF-8. */
    private boolean hasUtf8Bytes(String text) {
        return Arrays.equals(connectionCodec.encode(text), text.getBytes(UTF_8))
                && (connectionCodec.name().startsWith("utf8")
                        || CharMatcher.ascii().matchesAllOf(text));
    }

    private Object convertLiteral(String text, TableRule table) {
        if (hasUtf8Bytes(text)) {
            return text;
        }
        byte[] bytes = connectionCodec.encodeExactly(text);
        if (bytes == null) {
            return BindValue.Marker.OPAQUE;
        }
        return table.requireShardKey().type() == KeyType.BINARY
                        || connectionCodec.name().equals(CharacterSets.BINARY)
                ? bytes
                : text;
    }

    /** Converts a binary value as MySQL does for the key column. Other values are returned unchanged. */
    private static Object coerce(TableRule table, String charset, Object value) {
        KeyType type = table.requireShardKey().type();
        if (type == KeyType.INTEGER) {
            return value instanceof BinaryLiteral literal ? literal.toNumber() : value;
        }
        Object binary = value instanceof BinaryLiteral literal ? literal.bytes() : value;
        if (type != KeyType.BINARY && binary instanceof byte[] bytes && Utf8.isWellFormed(bytes)) {
            // The bytes are read in the column's character set.
            String text = new String(bytes, UTF_8);
            boolean isSameText = charset.startsWith("utf8")
                    || (ASCII_SUPERSETS.contains(charset) && CharMatcher.ascii().matchesAllOf(text));
            return isSameText ? text : binary;
        }
        return binary;
    }

    /** The one key that a column can have where it equals {@code value}; null if it could have several. */
    @Nullable
    ShardKeyValue findMatchingKey(TableRule table, Object value) {
        ShardKey column = table.requireShardKey();
        FixedShardingLayout layout = table.layout();
        if (column.type() == KeyType.SLOT) {
            return null;
        }
        if (layout != null) {
            BigInteger integerValue = toExactInteger(value);
            return integerValue == null ? null : ShardKeyValue.fromLayout(layout, integerValue);
        }
        if (column.type() == KeyType.INTEGER) {
            if (value instanceof Long || value instanceof Integer) {
                return ShardKeyValue.of(((Number) value).longValue());
            }
            BigInteger integerValue = toExactInteger(value);
            return integerValue == null
                    ? null
                    : ShardKeyValue.of(integerValue.toString().getBytes(US_ASCII));
        }
        KeyCollation collation = column.collation();
        if (collation != null) {
            if (value instanceof ShardKeyValue resolved) {
                return resolved;
            }
            byte[] weights = value instanceof String text ? collation.findKeyBytes(text) : null;
            return weights == null ? null : ShardKeyValue.of(weights);
        }
        byte[] bytes = column.type() == KeyType.BINARY ? toBinaryKeyBytes(value) : toTextKeyBytes(column.type(), value);
        return bytes == null ? null : ShardKeyValue.of(bytes);
    }

    /** Returns the integer that {@code value} represents exactly, or null. */
    static @Nullable BigInteger toExactInteger(Object value) {
        if (value instanceof Long || value instanceof Integer) {
            return BigInteger.valueOf(((Number) value).longValue());
        }
        if (value instanceof String text) {
            if (DIGITS.matcher(text).matches()) {
                return new BigInteger(text);
            }
            Matcher padded = PADDED.matcher(text);
            return padded.matches() ? new BigInteger(padded.group(1)) : null;
        }
        if (!(value instanceof Number number)
                || ((value instanceof Double || value instanceof Float)
                        && !(Math.abs(number.doubleValue()) < MIN_INEXACT_DOUBLE))) {
            return null;
        }
        BigDecimal exact = new BigDecimal(number.toString()).stripTrailingZeros();
        return exact.scale() <= 0 && exact.scale() > -MAX_DIGITS ? exact.toBigInteger() : null;
    }

    private byte @Nullable [] toBinaryKeyBytes(Object value) {
        if (value instanceof String text && isSentLosslessly(text)) {
            return text.getBytes(UTF_8);
        }
        return value instanceof byte[] bytes ? bytes : null;
    }

    private byte @Nullable [] toTextKeyBytes(KeyType type, Object value) {
        return value instanceof String text
                        && (type == KeyType.TEXT ? isSentLosslessly(text) : PRINTABLE.matchesAllOf(text))
                ? type.keyBytes(text)
                : null;
    }

    private boolean isSentLosslessly(String text) {
        return usesUtf8 || CharMatcher.ascii().matchesAllOf(text);
    }

    /**
     * Returns the shard key of a new row. Rejects values that MySQL may clamp, truncate or transcode, which would
     * change the slot.
     */
    ShardKeyValue toStoredKey(TableRule table, String charset, Object value) throws UnsupportedStatementException {
        ShardKey column = table.requireShardKey();
        Object stored = value;
        BigInteger size = null;
        if (column.type() == KeyType.INTEGER) {
            size = toExactInteger(value);
        } else if (column.type() == KeyType.BINARY) {
            byte[] bytes = toBinaryKeyBytes(value);
            if (bytes != null) {
                byte[] padded =
                        Arrays.copyOf(bytes, Math.max(bytes.length, column.min().intValue()));
                stored = padded;
                size = BigInteger.valueOf(padded.length);
            }
        } else if (value instanceof Long
                || value instanceof Integer
                || value instanceof BigInteger
                || (value instanceof BigDecimal decimal && decimal.scale() == 0)
                || value instanceof String) {
            String text = value.toString();
            stored = text;
            size = canEncode(charset, text) ? BigInteger.valueOf(text.codePointCount(0, text.length())) : null;
        }
        ShardKeyValue key = size == null ? null : findMatchingKey(table, stored);
        if (size == null || key == null || size.compareTo(column.min()) < 0 || size.compareTo(column.max()) > 0) {
            throw new UnsupportedStatementException(
                    "The shard key " + table.name() + "." + column.column() + " must be a literal, a"
                            + " parameter or a supported constant expression that the column stores unchanged. Compute any other"
                            + " expression in the application. The value must not be NULL or out of the column's range"
                            + (column.type() == KeyType.FOLDED_TEXT
                                    ? ", and must be printable ASCII under this collation."
                                    : table.layout() != null && table.layout().isModulo() ? ", or negative." : "."));
        }
        return key;
    }

    private static boolean canEncode(String charset, String text) {
        return switch (charset) {
            case "utf8mb4", "utf16", "utf16le", "utf32" -> true;
            case "utf8mb3", "utf8", "ucs2" -> text.codePoints().allMatch(Character::isBmpCodePoint);
            case "latin1" -> LATIN1.newEncoder().canEncode(text);
            default -> CharMatcher.ascii().matchesAllOf(text);
        };
    }
}

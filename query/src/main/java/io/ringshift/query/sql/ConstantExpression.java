package io.ringshift.query.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.sql.TokenizedStatement.Span;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.IntFunction;

/**
 * Evaluates the constant expressions that applications use as shard keys, without a round trip. An expression whose
 * result depends on a server setting, or that MySQL would truncate or coerce, evaluates to {@link
 * BindValue.Marker#OPAQUE}.
 */
public final class ConstantExpression {
    private static final Object OPAQUE = BindValue.Marker.OPAQUE;
    private static final int MAX_TOKEN_COUNT = 64;
    private static final Set<String> INTRODUCERS =
            Set.of("_BINARY", "_UTF8MB4", "_UTF8MB3", "_UTF8", "_LATIN1", "_ASCII", "N");

    private final TokenizedStatement text;
    private final IntFunction<Object> tokenValues;
    private final ConstantFunctions functions;
    private int index;
    private boolean supported = true;
    private Collation collation = Collation.COERCIBLE;

    /** Which collation applies when the result is compared with a text column, in ascending order of precedence. */
    public enum Collation {
        /** The column's. */
        COERCIBLE,
        /** That of a {@code CAST} or {@code CONVERT}, which competes with the column's. */
        IMPLICIT,
        /** A binary collation that {@code COLLATE} names. */
        EXPLICIT_BINARY,
        /** Any other collation that {@code COLLATE} names. */
        EXPLICIT
    }

    /** {@code value} is a {@link BindValue#value} or a {@link BinaryLiteral}. */
    public record Result(Object value, Collation collation) {}

    /** A hexadecimal or bit literal: an unsigned integer in a numeric context, and a binary string in any other. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    public record BinaryLiteral(byte[] bytes) {
        public Object toNumber() {
            return bytes.length > 0 && bytes.length <= Long.BYTES ? new BigInteger(1, bytes) : OPAQUE;
        }
    }

    private ConstantExpression(TokenizedStatement text, IntFunction<Object> tokenValues, boolean isUtf8Connection) {
        this.text = text;
        this.tokenValues = tokenValues;
        this.functions = new ConstantFunctions(isUtf8Connection);
    }

    /** Whether {@code span} has a syntax that {@link #evaluate} supports. It depends only on the statement's shape. */
    public static boolean isSupported(TokenizedStatement text, Span span) {
        var expression = new ConstantExpression(text, index -> OPAQUE, false);
        expression.parseSpan(span);
        return expression.supported;
    }

    public static Result evaluate(BoundStatement statement, Span span, boolean isUtf8Connection) {
        TokenizedStatement text = statement.text();
        // An operand in a single-byte character set can re-encode the others, so only ASCII is certain beside it.
        boolean allowsUtf8 = isUtf8Connection
                && !text.anyMatch(
                        span,
                        i -> text.getToken(i).matchesName("latin1")
                                || text.getToken(i).matchesName("ascii"));
        var expression = new ConstantExpression(text, statement::getValue, allowsUtf8);
        Object value = expression.parseSpan(span);
        return new Result(expression.supported ? value : OPAQUE, expression.collation);
    }

    /** Whether {@code span} is more than a literal with its sign or introducer, and only a server can evaluate it. */
    public static boolean isOpaqueExpression(BoundStatement statement, Span span) {
        return span.to() - span.from() > 2 && evaluate(statement, span, true).value() == OPAQUE;
    }

    /** Returns the value of {@code span} in a numeric context, in the terms of {@link BindValue#value}. */
    public static Object evaluateNumber(BoundStatement statement, Span span) {
        Object value = evaluate(statement, span, false).value();
        return value instanceof BinaryLiteral literal ? literal.toNumber() : value;
    }

    private Object parseSpan(Span span) {
        index = span.from();
        supported = !span.isEmpty() && span.to() - span.from() <= MAX_TOKEN_COUNT;
        Object value = span.isSingle() && text.getToken(index).isValue() ? readLiteral() : parseSum();
        supported &= index == span.to();
        return value;
    }

    private Object parseSum() {
        Object value = parseProduct();
        while (supported
                && (text.getToken(index).is("+") || text.getToken(index).is("-"))) {
            value = ConstantFunctions.calculate(text.getToken(index++).word(), value, parseProduct());
        }
        return value;
    }

    private Object parseProduct() {
        Object value = parseUnary();
        while (accept("*")) {
            value = ConstantFunctions.calculate("*", value, parseUnary());
        }
        return value;
    }

    private Object parseUnary() {
        if (accept("-")) {
            return ConstantFunctions.calculate("-", 0L, parseUnary());
        } else if (accept("+")) {
            return parseUnary();
        } else if (accept("BINARY")) {
            return functions.toBinary(parseUnary());
        }
        Object value = parsePrimary();
        while (accept("COLLATE")) {
            // A quoted collation name is a value, which the shape omits.
            supported &= text.getToken(index).isName();
            boolean isBinary = Ascii.toUpperCase(text.getToken(index++).text()).endsWith("_BIN");
            raiseCollation(isBinary ? Collation.EXPLICIT_BINARY : Collation.EXPLICIT);
            value = value instanceof String ? value : OPAQUE;
        }
        return value;
    }

    private Object parsePrimary() {
        SqlToken token = text.getToken(index);
        if (!supported) {
            return OPAQUE;
        } else if (token.isValue()) {
            return parseLiterals();
        }
        index++;
        if (token.is("(")) {
            Object value = parseSum();
            expect(")");
            return value;
        } else if (token.is("NULL")) {
            return BindValue.Marker.NULL;
        } else if (token.is("TRUE") || token.is("FALSE")) {
            return token.is("TRUE") ? 1L : 0L;
        } else if (token.isAnyOf(INTRODUCERS) && text.getToken(index).isValue()) {
            return functions.introduce(token.is("N") ? "UTF8MB3" : token.word().substring(1), parseLiterals());
        }
        expect("(");
        Object value = token.is("CAST") || token.is("CONVERT") ? parseCast() : parseCall(token.word());
        expect(")");
        return value;
    }

    /** MySQL concatenates adjacent string literals. */
    private Object parseLiterals() {
        Object value = readLiteral();
        while (text.getToken(index).kind() == SqlToken.Kind.STRING) {
            Object next = readLiteral();
            value = value instanceof String first && next instanceof String second ? first + second : OPAQUE;
        }
        return value;
    }

    private Object readLiteral() {
        SqlToken token = text.getToken(index);
        return switch (token.kind()) {
            case HEX, BITS -> {
                index++;
                yield ConstantFunctions.decodeDigits(token.text(), token.kind() == SqlToken.Kind.HEX ? 4 : 1)
                                instanceof byte[] bytes
                        ? new BinaryLiteral(bytes)
                        : OPAQUE;
            }
            default -> tokenValues.apply(index++);
        };
    }

    private Object parseCall(String name) {
        supported &= ConstantFunctions.NAMES.contains(name);
        List<Object> arguments = new ArrayList<>();
        do {
            arguments.add(parseSum());
        } while (accept(","));
        return supported ? functions.call(name, arguments) : OPAQUE;
    }

    private Object parseCast() {
        Object value = parseSum();
        if (accept("USING")) {
            return parseCharset(value);
        }
        supported &= accept("AS") || accept(",");
        if (accept("SIGNED") || accept("UNSIGNED")) {
            boolean signed = text.getToken(index - 1).is("SIGNED");
            index += text.getToken(index).is("INTEGER") || text.getToken(index).is("INT") ? 1 : 0;
            return ConstantFunctions.toInteger(value, signed);
        } else if (accept("BINARY")) {
            Object bytes = functions.toBinary(value);
            return text.getToken(index).is("(") ? ConstantFunctions.resize(bytes, parsePrimary()) : bytes;
        }
        expect("CHAR");
        if (text.getToken(index).is("(")) {
            Object length = ConstantFunctions.toInteger(parsePrimary(), true);
            boolean fits = length instanceof BigInteger limit
                    && functions.toText(value) instanceof String string
                    && limit.compareTo(BigInteger.valueOf(string.getBytes(UTF_8).length)) >= 0;
            // With a binary character set, a length pads the value.
            supported &= !text.anyMatch(
                    new Span(index, index + 3), i -> text.getToken(i).matchesName("BINARY"));
            value = fits ? value : OPAQUE;
        }
        if (accept("CHARSET") || (accept("CHARACTER") && accept("SET"))) {
            return parseCharset(value);
        }
        raiseCollation(Collation.IMPLICIT);
        return functions.toText(value);
    }

    private Object parseCharset(Object value) {
        supported &= text.getToken(index).isName();
        raiseCollation(Collation.IMPLICIT);
        return functions.convert(Ascii.toUpperCase(text.getToken(index++).text()), value);
    }

    private void raiseCollation(Collation other) {
        collation = other.compareTo(collation) > 0 ? other : collation;
    }

    private boolean accept(String keyword) {
        boolean matches = supported && text.getToken(index).is(keyword);
        index += matches ? 1 : 0;
        return matches;
    }

    private void expect(String keyword) {
        supported = accept(keyword);
    }
}

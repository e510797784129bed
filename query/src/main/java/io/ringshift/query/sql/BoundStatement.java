package io.ringshift.query.sql;

import io.ringshift.mysql.SqlToken;
import java.math.BigDecimal;
import java.util.HexFormat;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A statement with its values.
 *
 * @param parameters one for each {@code ?}; null if the statement is not a prepared one
 */
public record BoundStatement(
        TokenizedStatement text, @Nullable List<BindValue> parameters) {
    /** Maximum precision of a DECIMAL. */
    private static final int MAX_NUMBER_LENGTH = 65;

    /** Returns the original SQL and bind values, to be sent to a shard unmodified. */
    public ShardStatement toUnmodifiedStatement() {
        return new ShardStatement(text.sql, parameters);
    }

    /** The value of a span, in the terms of {@link BindValue#value}. */
    public Object getValue(TokenizedStatement.Span span) {
        return span.isSingle() ? getValue(span.from()) : BindValue.Marker.OPAQUE;
    }

    /** Returns the {@link BindValue#argument} of a span that is one parameter, and otherwise null. */
    public @Nullable Object getArgument(TokenizedStatement.Span span) {
        SqlToken token = text.getToken(span.from());
        return span.isSingle() && token.kind() == SqlToken.Kind.PARAMETER && parameters != null
                ? parameters.get(token.parameterIndex()).argument()
                : null;
    }

    public Object getValue(int index) {
        SqlToken token = text.getToken(index);
        String literalText = token.text();
        return switch (token.kind()) {
            case PARAMETER ->
                parameters == null
                        ? BindValue.Marker.OPAQUE
                        : parameters.get(token.parameterIndex()).value();
            case STRING -> literalText;
            case NUMBER -> parseNumber(literalText);
            case HEX ->
                literalText.length() % 2 == 0 && literalText.chars().allMatch(HexFormat::isHexDigit)
                        ? HexFormat.of().parseHex(literalText)
                        : BindValue.Marker.OPAQUE;
            default -> token.is("NULL") ? BindValue.Marker.NULL : BindValue.Marker.OPAQUE;
        };
    }

    private static Object parseNumber(String literalText) {
        if (literalText.length() > MAX_NUMBER_LENGTH) {
            return BindValue.Marker.OPAQUE;
        }
        if (literalText.contains("e") || literalText.contains("E")) {
            return Double.valueOf(literalText);
        }
        return new BigDecimal(literalText);
    }
}

package io.ringshift.query.backend;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.mysql.cj.CharsetSettings;
import io.ringshift.query.result.ColumnType;
import io.ringshift.query.result.ResultColumn;
import io.ringshift.query.wire.ColumnPacket;
import io.ringshift.query.wire.FieldTypes;
import java.nio.charset.Charset;

/** A column definition as a server has sent it. */
public record WireColumn(ColumnPacket packet, CharsetSettings charsets) implements ResultColumn {
    @Override
    public String getTableColumnLabel() {
        return packet.names().table().length == 0
                ? ""
                : new String(packet.names().label(), UTF_8);
    }

    @Override
    public ColumnType getType() {
        return FieldTypes.toColumnType(packet.type());
    }

    @Override
    public String getTypeName() {
        return getType().name();
    }

    @Override
    public long getLength() {
        // The length of a decimal includes its sign and its point.
        return getType() == ColumnType.DECIMAL
                ? packet.length() - (isUnsigned() ? 0 : 1) - (packet.decimals() > 0 ? 1 : 0)
                : packet.length();
    }

    @Override
    public int getScale() {
        return getType().isNumber() && packet.decimals() == ColumnPacket.UNSPECIFIED_DECIMALS ? 0 : packet.decimals();
    }

    @Override
    public boolean isUnsigned() {
        return packet.isUnsigned();
    }

    @Override
    public boolean isNotNull() {
        return (packet.flags() & ColumnPacket.NOT_NULL_FLAG) != 0;
    }

    @Override
    public boolean isEnumOrSet() {
        return (packet.flags() & ColumnPacket.ENUM_OR_SET_FLAGS) != 0;
    }

    @Override
    public int getCollationId() {
        return packet.collationId();
    }

    @Override
    public String getCharsetName() {
        return charsets.getMysqlCharsetNameForCollationIndex(getCollationId());
    }

    @Override
    public String getCollationName() {
        return charsets.getCollationNameForCollationIndex(getCollationId());
    }

    @Override
    public Charset getCharset() {
        return getType() == ColumnType.JSON
                ? UTF_8
                : Charset.forName(charsets.getJavaEncodingForCollationIndex(getCollationId()));
    }

    @Override
    public ResultColumn withLabel(String label) {
        return new WireColumn(packet.withNames(packet.names().withLabel(label.getBytes(UTF_8))), charsets);
    }

    @Override
    public ResultColumn withTypeOf(ResultColumn other) {
        ColumnPacket source = ((WireColumn) other).packet;
        return new WireColumn(
                new ColumnPacket(
                        packet.names(),
                        packet.collationId(),
                        packet.length(),
                        source.type(),
                        source.flags(),
                        packet.decimals()),
                charsets);
    }

    @Override
    public ResultColumn withCollationOf(ResultColumn other) {
        ColumnPacket source = ((WireColumn) other).packet;
        return new WireColumn(packet.withCollation(source.collationId(), source.length()), charsets);
    }
}

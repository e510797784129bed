package io.ringshift.connectors.postgresql;

import io.ringshift.replication.Row;
import java.io.ByteArrayInputStream;
import java.util.Arrays;
import java.util.List;

/** Rows in the text format of {@code COPY}. */
final class CopyTextEncoder {
    private byte[] bytes = new byte[1 << 16];
    private int length;

    CopyTextEncoder(List<PostgresColumnBinding> bindings, List<Row> rows) {
        for (Row row : rows) {
            for (int i = 0; i < bindings.size(); i++) {
                byte[] value = bindings.get(i).encode(row.getValue(i));
                reserve(value == null ? 3 : Math.addExact(Math.multiplyExact(2, value.length), 1));
                if (value == null) {
                    escape('N');
                } else {
                    append(value);
                }
                bytes[length++] = (byte) (i + 1 < bindings.size() ? '\t' : '\n');
            }
        }
    }

    private void reserve(int byteCount) {
        if (bytes.length - length < byteCount) {
            bytes = Arrays.copyOf(bytes, Math.max(2 * bytes.length, Math.addExact(length, byteCount)));
        }
    }

    private void append(byte[] value) {
        for (byte next : value) {
            switch (next) {
                case '\\' -> escape('\\');
                case '\t' -> escape('t');
                case '\n' -> escape('n');
                case '\r' -> escape('r');
                default -> bytes[length++] = next;
            }
        }
    }

    private void escape(char code) {
        bytes[length++] = '\\';
        bytes[length++] = (byte) code;
    }

    ByteArrayInputStream open() {
        return new ByteArrayInputStream(bytes, 0, length);
    }
}

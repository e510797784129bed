package io.ringshift.connectors.mysql.row;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.mysql.Column;
import io.ringshift.replication.Row;
import io.ringshift.replication.RowSource;
import java.io.ByteArrayOutputStream;
import java.util.Collections;
import java.util.List;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.constraints.IntRange;

class LoadStreamTest {
    private static final Column BYTES = new Column("b", "blob", "blob", true, "", "", 65_535, false, "", false);

    @Provide
    Arbitrary<List<List<String>>> rows() {
        return Arbitraries.strings()
                .withChars("\\\t\n\rN\0aÿÜ")
                .ofMaxLength(30)
                .injectNull(0.1)
                .list()
                .ofSize(3)
                .list()
                .ofMaxSize(5);
    }

    @Property(tries = 300, seed = "1")
    void outputIsIndependentOfBufferSize(
            @ForAll("rows") List<List<String>> rows, @ForAll @IntRange(min = 4, max = 40) int bufferSize) {
        LoadDataInputStream stream = new LoadDataInputStream(
                new RowCodec(Collections.nCopies(3, BYTES), false),
                RowSource.of(rows.stream()
                        .map(row -> new Row(row.stream()
                                .map(value -> value == null ? null : value.getBytes(ISO_8859_1))
                                .toArray(byte[][]::new)))
                        .toList()));
        ByteArrayOutputStream sent = new ByteArrayOutputStream();
        byte[] buffer = new byte[bufferSize + 1];
        for (int count = 0; count >= 0; count = stream.read(buffer, 1, bufferSize)) {
            sent.write(buffer, 1, count);
        }

        assertThat(sent.toString(ISO_8859_1))
                .isEqualTo(rows.stream()
                        .map(row -> row.stream()
                                .map(value -> value == null ? "\\N" : value.replaceAll("[\\\\\t\n]", "\\\\$0"))
                                .collect(joining("\t", "", "\n")))
                        .collect(joining()));
        assertThat(stream.getRowCount()).isEqualTo(rows.size());
    }
}

package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.primitives.Ints;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.UserVariableQuery;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.ShardStatement;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Objects;
import java.util.zip.Deflater;
import java.util.zip.DeflaterOutputStream;

/**
 * The gathered rows of a query that exceed {@code gatherMiB}, as compressed JSON documents. They wait in a {@link RowBuffer},
 * because the home shard's connection is busy while a part is read, and then go into its user variables.
 */
final class SpilledRows implements AutoCloseable {
    /** The server parses one document at a time, into many times its size. */
    static final int CHUNK_CHARACTERS = 1 << 20;

    private final RowBuffer chunks = new RowBuffer();
    private int chunkCount;

    /** Stores {@code document}, and returns a parameter for it, in the format of {@code COMPRESS()}. */
    ShardStatement addChunk(String document) throws IOException {
        byte[] text = document.getBytes(UTF_8);
        ByteArrayOutputStream compressed = new ByteArrayOutputStream();
        compressed.write(Ints.toByteArray(Integer.reverseBytes(text.length)));
        Deflater deflater = new Deflater(Deflater.BEST_SPEED);
        try (OutputStream output = new DeflaterOutputStream(compressed, deflater, 1 << 16)) {
            output.write(text);
        } finally {
            deflater.end();
        }
        chunks.add(new byte[][] {compressed.toByteArray()});
        return ShardStatement.of(new BindValue(BindValue.Marker.OPAQUE, new UserVariableQuery.Variable(chunkCount++)));
    }

    boolean isEmpty() {
        return chunkCount == 0;
    }

    /** Sends all chunks to {@code home}, and returns the statement that runs {@code query} on them. */
    ShardStatement prepareQuery(BackendConnection home, ShardStatement query) throws IOException, QueryException {
        UserVariableQuery server = new UserVariableQuery(home);
        for (int i = 0; i < chunkCount; i++) {
            server.setVariable(new UserVariableQuery.Variable(i), Objects.requireNonNull(chunks.poll())[0]);
        }
        return server.prepare(query);
    }

    @Override
    public void close() throws IOException {
        chunks.close();
    }
}

package io.ringshift.bench;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.ServerFlavor;
import io.ringshift.ring.ParallelTasks;
import java.io.ByteArrayInputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * Lower bound on the cost of a copy: loads prepared files into the target with two threads, then builds the indexes.
 */
final class BulkLoadBaseline {
    private static final int ROWS_PER_FILE = 50_000;
    private static final int THREADS = 2;

    private BulkLoadBaseline() {}

    /** Requires a layout that moves every row, and tables with an ascending id. */
    static TimeUsage run(BenchEnvironment environment) {
        BenchServer target = environment.getTargets().get(0);
        List<Map.Entry<SyntheticTable, byte[]>> files = new ArrayList<>();
        for (SyntheticTable table : environment.getTables()) {
            String columns = String.join(
                    ", ",
                    environment
                            .getSource()
                            .connection()
                            .queryList("SHOW COLUMNS FROM " + table.name(), row -> row.getString(1)));
            for (int afterId = 0; afterId < table.rows(); afterId += ROWS_PER_FILE) {
                files.add(Map.entry(
                        table,
                        environment
                                .getSource()
                                .connection()
                                .queryFirst(
                                        "SELECT GROUP_CONCAT(CONCAT_WS('\\t', " + columns + ") SEPARATOR '\\n') FROM "
                                                + table.name() + " WHERE id > " + afterId + " AND id <= "
                                                + (afterId + ROWS_PER_FILE),
                                        row -> row.getBytes(1))
                                .orElseThrow()));
            }
        }
        return environment.measureTime(() -> {
            environment.getTables().forEach(table -> table.createWithoutIndexes(target.connection()));
            ParallelTasks.forEach(files, THREADS, file -> {
                try (AdminConnection connection = target.open()) {
                    connection.load(
                            "LOAD DATA LOCAL INFILE 'rows' INTO TABLE "
                                    + file.getKey().name() + " CHARACTER SET binary",
                            new ByteArrayInputStream(file.getValue()));
                }
            });
            ServerFlavor.sizeSortBuffer(
                    target.connection(), environment.getTables().get(0).rows());
            environment.getTables().forEach(table -> table.addIndexes(target.connection()));
        });
    }
}

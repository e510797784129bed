package io.ringshift.bench;

/** The operations that the driver benchmark repeats. */
enum Workload {
    POINT("a point query", 5000, 1),
    LITERAL("a point query with literal values", 400, 1),
    INSERT("an insert of one row", 500, 1),
    BATCH("a batch of 500 inserts with random shard keys", 5, 500),
    TOP("the first 10 sorted rows from all shards", 200, 10),
    SORTED("10,000 sorted rows from all shards", 2, 10_000),
    ALL_ROWS("every row, in any order", 1, 0),
    ALL_SORTED("every row, sorted", 1, 0);

    final String title;
    final int iterationsPerRound;
    /** Number of rows that one iteration reads or writes. */
    final int rows;

    Workload(String title, int iterationsPerRound, int rows) {
        this.title = title;
        this.iterationsPerRound = iterationsPerRound;
        this.rows = rows;
    }

    boolean isWrite() {
        return this == INSERT || this == BATCH;
    }
}

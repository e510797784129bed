package io.ringshift.migrator.sync;

import java.util.List;

/**
 * The first rows that a job would give a table.
 *
 * @param sources the tables that they come from
 */
public record TablePreview(
        String table, List<String> sources, List<String> columns, List<String> types, List<List<String>> rows) {}

package io.ringshift.connectors.mysql.checksum;

import io.ringshift.mysql.AdminConnection;
import java.util.function.Consumer;

/**
 * One of the two tables of a comparison.
 *
 * @param table its physical name on {@code shard}
 * @param connectionRunner runs a callback with a connection to the shard's database
 */
public record ComparedTable(String shard, String table, Consumer<Consumer<AdminConnection>> connectionRunner) {}

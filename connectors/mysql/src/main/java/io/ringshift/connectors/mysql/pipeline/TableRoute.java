package io.ringshift.connectors.mysql.pipeline;

import io.ringshift.connectors.mysql.transform.SourceTableInput;
import io.ringshift.connectors.mysql.transform.TableMapping;
import io.ringshift.ring.Shard;
import java.util.List;

/** Maps one physical source table to one target table. */
record TableRoute(String table, TableMapping mapping, SourceTableInput input) {
    static List<TableRoute> from(Shard server, List<TableMapping> mappings) {
        return mappings.stream()
                .flatMap(mapping -> mapping.getInputs().stream()
                        .flatMap(input -> input
                                .logicalTable()
                                .binlogTableName()
                                .apply(server)
                                .map(table -> new TableRoute(table, mapping, input))
                                .stream()))
                .toList();
    }
}

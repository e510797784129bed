package io.ringshift.connectors.mysql.transform;

import io.ringshift.connectors.mysql.endpoint.LogicalTable;
import io.ringshift.connectors.mysql.endpoint.PhysicalTable;
import io.ringshift.mysql.TableDefinition;

/** A source table, and the transform by which its rows reach one target table. */
public record SourceTableInput(String id, LogicalTable logicalTable, Transform transform) {

    public static String id(LogicalTable logicalTable, String target) {
        return logicalTable.id() + ">" + target;
    }

    public TableDefinition getDefinition() {
        return logicalTable.definition();
    }

    public PhysicalTable getReferenceTable() {
        return logicalTable.referenceTable();
    }
}

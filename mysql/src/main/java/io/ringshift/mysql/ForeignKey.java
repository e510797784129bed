package io.ringshift.mysql;

import java.util.List;

/**
 * A foreign key from {@code child} to {@code parent}. A table in another database is named {@code database.table}.
 *
 * @param cascadesDelete whether deleting a parent changes its children, which the binlog does not show
 * @param cascadesUpdate whether changing a parent's key does
 * @param setsNull whether either does so by setting the children's columns to NULL
 */
public record ForeignKey(
        String name,
        String child,
        List<String> columns,
        String parent,
        List<String> parentColumns,
        boolean cascadesDelete,
        boolean cascadesUpdate,
        boolean setsNull) {
    public ForeignKey {
        columns = List.copyOf(columns);
        parentColumns = List.copyOf(parentColumns);
    }

    public boolean cascades() {
        return cascadesDelete || cascadesUpdate;
    }

    /** Whether it matches {@code column} of the child with {@code parentColumn}. */
    public boolean hasColumnPair(String column, String parentColumn) {
        for (int i = 0; i < columns.size(); i++) {
            if (columns.get(i).equalsIgnoreCase(column) && parentColumns.get(i).equalsIgnoreCase(parentColumn)) {
                return true;
            }
        }
        return false;
    }
}

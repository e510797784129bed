package io.ringshift.connectors.postgresql;

import java.util.List;

/**
 * A column of a PostgreSQL table.
 *
 * @param type such as {@code numeric(9,2)}
 * @param baseType the type without its modifiers, since a cast with them would truncate a value
 * @param required whether an insert must supply a value
 * @param hasDefault whether it has a default expression, or is an identity or generated column
 * @param alwaysIdentity whether it is {@code GENERATED ALWAYS AS IDENTITY}
 * @param deterministicCollation whether its collation distinguishes all strings
 * @param labels the labels of an enum; empty for other types
 */
record PostgresColumn(
        String name,
        String type,
        String baseType,
        boolean nullable,
        boolean required,
        boolean generated,
        boolean alwaysIdentity,
        boolean deterministicCollation,
        List<String> labels,
        boolean hasDefault) {
    String getQuotedName() {
        return Identifiers.quote(name);
    }
}

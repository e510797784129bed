package io.ringshift.migrator.homeshard;

import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.StoredSql;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * A view, procedure or function, with the SQL and session settings needed to recreate it.
 *
 * @param kind {@code VIEW}, {@code PROCEDURE} or {@code FUNCTION}
 */
record StoredProgram(String kind, String name, String sql, String sqlMode, String collation) {
    static List<StoredProgram> readAll(AdminConnection session) {
        return session
                .queryList(
                        "SELECT routine_type, routine_name FROM information_schema.routines"
                                + " WHERE routine_schema = DATABASE() UNION ALL SELECT 'VIEW', table_name"
                                + " FROM information_schema.views WHERE table_schema = DATABASE()",
                        row -> Map.entry(row.getString(1), row.getString(2)))
                .stream()
                .map(found -> read(session, found.getKey(), found.getValue()))
                .toList();
    }

    private static StoredProgram read(AdminConnection session, String kind, String name) {
        StoredSql stored = StoredSql.read(session, kind, SqlQuoting.quote(name))
                .orElseThrow(() -> RingshiftException.refused(
                        ErrorCode.PRIVILEGE_MISSING,
                        session.getServerLabel() + " hides the definition of the routine " + name
                                + " from this account. Grant it SHOW_ROUTINE."));
        return new StoredProgram(kind, name, stored.sql(), stored.sqlMode(), stored.collation());
    }

    String getQualifiedName() {
        return kind + " " + name;
    }

    boolean conflictsWith(StoredProgram other) {
        return kind.equals(other.kind) && name.equals(other.name) && !sql.equals(other.sql);
    }

    /**
     * Creates the missing {@code programs}. Views depend on other objects, so failed statements are retried while any
     * succeeds.
     */
    static void createAll(AdminConnection session, List<StoredProgram> programs) {
        List<StoredProgram> missing = new ArrayList<>(programs);
        readAll(session).forEach(existing -> missing.removeIf(program -> program.sql.equals(existing.sql)));
        while (!missing.isEmpty()) {
            List<MysqlException> errors = new ArrayList<>();
            boolean madeProgress = missing.removeIf(program -> {
                try {
                    program.create(session);
                    return true;
                } catch (MysqlException e) {
                    errors.add(e);
                    return false;
                }
            });
            if (!madeProgress) {
                throw RingshiftException.refused(
                        ErrorCode.UNSUPPORTED_SCHEMA,
                        "The " + missing.get(0) + " cannot be created on the new home shard. "
                                + errors.get(0).getMessage());
            }
        }
    }

    private void create(AdminConnection session) {
        session.update("SET @ringshift_mode = @@sql_mode, @ringshift_collation = @@collation_connection");
        session.update("SET sql_mode = ?, collation_connection = ?", sqlMode, collation);
        try {
            session.update(sql);
        } finally {
            session.update("SET sql_mode = @ringshift_mode, collation_connection = @ringshift_collation");
        }
    }

    void drop(AdminConnection session) {
        session.update("DROP " + kind + " IF EXISTS " + SqlQuoting.quote(name));
    }

    @Override
    public String toString() {
        return kind.toLowerCase(Locale.ROOT) + " " + name;
    }
}

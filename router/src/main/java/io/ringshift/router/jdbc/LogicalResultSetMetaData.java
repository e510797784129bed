package io.ringshift.router.jdbc;

import com.google.common.reflect.Reflection;
import com.mysql.cj.result.Field;
import io.ringshift.query.plan.TableResolver;
import java.lang.reflect.InvocationTargetException;
import java.sql.ResultSetMetaData;

/** Wraps result metadata so that a table with a swapped name is reported by its logical name. */
final class LogicalResultSetMetaData {
    private LogicalResultSetMetaData() {}

    static ResultSetMetaData of(ResultSetMetaData physicalMetaData, Field[] fields, TableResolver tables) {
        if (tables.getSwappedTables().isEmpty()) {
            return physicalMetaData;
        }
        return Reflection.newProxy(ResultSetMetaData.class, (proxy, method, arguments) -> {
            Object result;
            try {
                result = method.invoke(physicalMetaData, arguments);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
            // With useOldAliasMetadataBehavior, getTableName returns the alias, which is already a logical name.
            return method.getName().equals("getTableName")
                            && result instanceof String table
                            && table.equals(fields[(int) arguments[0] - 1].getOriginalTableName())
                    ? tables.resolveSwappedName(table)
                    : result;
        });
    }
}

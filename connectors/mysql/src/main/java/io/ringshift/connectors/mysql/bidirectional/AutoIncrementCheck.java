package io.ringshift.connectors.mysql.bidirectional;

import com.google.common.math.LongMath;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.transform.TargetTablePlan;
import io.ringshift.mysql.Column;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.List;

/** The two servers of a two-way job never generate the same ID. If they did, the target's new row would lose a conflict. */
final class AutoIncrementCheck {
    private AutoIncrementCheck() {}

    private record Series(long increment, long offset) {
        static Series read(MysqlEndpoint endpoint) {
            return endpoint.callWithoutDatabase(connection -> new Series(
                    connection.queryLong("SELECT @@global.auto_increment_increment"),
                    connection.queryLong("SELECT @@global.auto_increment_offset")));
        }

        /** MySQL ignores an offset that is greater than the increment. */
        boolean overlaps(Series other) {
            return offset > increment
                    || other.offset > other.increment
                    || (offset - other.offset) % LongMath.gcd(increment, other.increment) == 0;
        }
    }

    static void requireDisjointIds(List<TargetTablePlan> tablePlans, MysqlEndpoint source, MysqlEndpoint target) {
        List<String> tables = tablePlans.stream()
                .filter(tablePlan -> tablePlan.getFirstInput().getDefinition().columns().stream()
                        .anyMatch(Column::autoIncrement))
                .map(TargetTablePlan::name)
                .toList();
        if (!tables.isEmpty() && Series.read(source).overlaps(Series.read(target))) {
            throw RingshiftException.refused(
                    ErrorCode.SERVER_MISCONFIGURED,
                    "Both servers can generate the same AUTO_INCREMENT value for "
                            + String.join(", ", tables) + ", and one of the two rows would be replaced. Run SET PERSIST"
                            + " auto_increment_increment = 2 on both and SET PERSIST auto_increment_offset = 2 on the target"
                            + " only, and reconnect the applications.");
        }
    }
}

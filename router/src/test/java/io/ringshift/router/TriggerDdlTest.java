package io.ringshift.router;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Test;

class TriggerDdlTest {
    @Test
    void driverRejectsATriggerThatUsesAShardedTable() throws SQLException {
        try (DifferentialFixture twins = new DifferentialFixture(DifferentialFixture.State.SPLIT);
                Connection connection = twins.connectDriver()) {
            for (String definition : List.of(
                    "orders FOR EACH ROW UPDATE users SET name = '' WHERE user_id = NEW.id",
                    "coupons FOR EACH ROW UPDATE users SET name = '' WHERE user_id = NEW.user_id",
                    "coupons FOR EACH ROW UPDATE IGNORE users SET name = ''",
                    "coupons FOR EACH ROW INSERT users (user_id) VALUES (NEW.user_id)")) {
                assertThatThrownBy(
                                () -> DifferentialFixture.executeSql(
                                        connection, "CREATE TRIGGER g AFTER INSERT ON " + definition),
                                definition)
                        .hasMessageContaining("registered table");
            }
            assertThat(twins.queryShards("SHOW TRIGGERS")).isEmpty();
        }
    }
}

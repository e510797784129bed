package io.ringshift.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The MySQL drivers of other languages. Each program runs the workload of {@link ClientFixture#assertNotesStored}, prints
 * {@code error NUMBER} for four invalid statements, and prints the results of queries under one key and across shards.
 */
@Tag("long")
class DriverClientsTest {
    private static ClientFixture fixture;

    @BeforeAll
    static void startProxy() {
        fixture = new ClientFixture();
        fixture.cluster.addShardedTable(
                "notes",
                "id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT NOT NULL, title VARCHAR(50) NOT NULL, payload BLOB,"
                        + " amount DECIMAL(10, 2), written DATETIME(6), UNIQUE KEY (user_id, title)");
    }

    @AfterAll
    static void stopProxy() {
        fixture.close();
    }

    @BeforeEach
    void resetAccountAndRows() {
        fixture.switchToNewAccount();
        fixture.executeDirectly("DELETE FROM notes%s");
    }

    @Test
    void runsPyMysql() throws Exception {
        runWorkload(ClientProgram.ofPyMysql());
    }

    @ParameterizedTest
    @ValueSource(strings = {"emulated", "native"})
    void runsPdo(String prepareMode) throws Exception {
        runWorkload(ClientProgram.ofPdo().withArguments(prepareMode));
    }

    @ParameterizedTest
    @ValueSource(strings = {"query", "execute"})
    void runsNodeMysql2(String method) throws Exception {
        fixture.cachePassword();
        runWorkload(ClientProgram.installNodeClient("mysql2_client.js").withArguments(method));
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "interpolateParams=true&parseTime=true&maxAllowedPacket=0"})
    void runsGoDriver(String options) throws Exception {
        runWorkload(ClientProgram.buildGoClient().withArguments(options));
    }

    private static void runWorkload(ClientProgram program) throws IOException, SQLException {
        List<String> output = fixture.runOnBoth(program);

        fixture.assertNotesStored(output);
        fixture.assertShardsMatchReference("SELECT user_id, written FROM notes%s");
        assertThat(output)
                .filteredOn(line -> line.startsWith("error "))
                .map(line -> line.split(" ", 3)[1])
                .containsExactly("1062", "1048", "1054", "1064");
    }
}

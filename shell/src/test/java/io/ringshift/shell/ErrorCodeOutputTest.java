package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.ring.ErrorCode;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Errors of operations and of servers show their code, in text and in JSON. */
class ErrorCodeOutputTest {
    private final InProcessShell shell = new InProcessShell();

    @BeforeEach
    void createCluster() {
        MysqlServer server = SharedServers.mysql(0);
        String name = SharedServers.uniqueName("codes");
        server.execute(
                "",
                "CREATE DATABASE " + name,
                "CREATE TABLE " + name + ".orders (id INT PRIMARY KEY, user_id INT NOT NULL)");
        shell.environment.putAll(Map.of(
                "RINGSHIFT_ZK",
                SharedServers.zooKeeper().connectString(),
                "RINGSHIFT_CLUSTER",
                name,
                "RINGSHIFT_PASSWORD",
                server.password()));
        shell.runSuccessfully("cluster init");
        shell.runSuccessfully("shard add main --url " + server.url(name));
    }

    @Test
    void errorShowsItsCodeInTextAndJson() {
        assertErrorCode("ring show --cluster absent", 4, ErrorCode.CLUSTER_NOT_FOUND);
        assertErrorCode("shard remove main", 4, ErrorCode.SHARD_IN_USE);
        assertErrorCode("sync status orders", 2, ErrorCode.JOB_NOT_FOUND);
        assertErrorCode("id create table.orders", 2, ErrorCode.INVALID_ARGUMENT);
        assertErrorCode("cluster open", 4, ErrorCode.CONFIRMATION_REQUIRED);
        assertErrorCode("rebalance apply --detach", 4, ErrorCode.WORKER_UNAVAILABLE);
        assertErrorCode("sql 'SELECT absent FROM orders'", 1, ErrorCode.SERVER_ERROR);
    }

    @Test
    void mistypedNameGetsASuggestion() {
        shell.runSuccessfully("id create invoices");
        shell.run("shard weight mainn 2").assertStderrContains("Did you mean 'main'?");
        shell.run("id next invoice").assertStderrContains("Did you mean 'invoices'?");
        shell.run("table add order --key id").assertStderrContains("Did you mean 'orders'?");
        shell.run("table add orders --key userid").assertStderrContains("Did you mean 'user_id'?");
    }

    private void assertErrorCode(String line, int exitCode, ErrorCode expected) {
        assertThat(shell.run(line).assertExitCode(exitCode).err()).endsWith(" [" + expected + "]\n");
        assertThat(shell.run(line + " --json").getJsonObject("error"))
                .containsEntry("code", exitCode)
                .containsEntry("errorCode", expected.name());
    }
}

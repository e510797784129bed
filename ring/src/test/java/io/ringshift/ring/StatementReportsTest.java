package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class StatementReportsTest {
    private final RingStore store =
            RingStore.connect(SharedServers.zooKeeper().connectString(), SharedServers.uniqueName("reports"));
    private final StatementReports reports = new StatementReports(store);

    @AfterEach
    void closeStore() {
        store.close();
    }

    @Test
    void readsTheSampleOfFormatOne() throws IOException {
        byte[] sample = Files.readString(Path.of("src/test/resources/formats/1/reports.json"))
                .getBytes(UTF_8);
        store.call(zk -> zk.create().creatingParentsIfNeeded().forPath(store.path("clients"), sample));

        assertThat(reports.readStored())
                .isEqualTo(new StatementReports.Listing(
                        List.of(new StatementReports.Entry(
                                new ClientStatus.Report("DELETE FROM orders LIMIT ?", "no key"), "41@app0")),
                        true,
                        List.of()));
    }

    @Test
    void readsWarningsOfTheSampleAndKeepsThemOutOfTheReports() throws IOException {
        byte[] sample = Files.readAllBytes(Path.of("src/test/resources/formats/1/reports-with-warnings.json"));
        store.call(zk -> zk.create().creatingParentsIfNeeded().forPath(store.path("clients"), sample));

        reports.addWarnings(
                "client",
                IntStream.range(0, 200)
                        .mapToObj(i -> new ClientStatus.Report("select " + i, "slow"))
                        .toList());

        assertThat(reports.readStored().isEmpty()).isTrue();
        assertThat(reports.readStored().warnings())
                .hasSize(StatementReports.MAX_WARNINGS)
                .startsWith(new StatementReports.Entry(
                        new ClientStatus.Report("select rank () over () from orders", "whole table"), "41@app0"));
    }

    @Test
    void concurrentClientsFillTheListToItsLimitAndTruncationOutlastsSingleDismissals() {
        String largestText = "\u0001".repeat(1000);
        IntStream.range(0, 11)
                .parallel()
                .forEach(client -> reports.addReports(
                        "client" + client,
                        IntStream.range(0, 10)
                                .mapToObj(index ->
                                        new ClientStatus.Report(client + " " + index + largestText, largestText))
                                .toList()));

        List<String> ids = reports.readStored().entries().stream()
                .map(StatementReports.Entry::getId)
                .toList();
        assertThat(ids).hasSize(StatementReports.MAX_REPORTS).doesNotHaveDuplicates();
        reports.dismissReports(ids, false);
        assertThat(reports.readStored()).isEqualTo(new StatementReports.Listing(List.of(), true, List.of()));
        reports.dismissReports(List.of(), true);
        assertThat(reports.readStored().isEmpty()).isTrue();
    }
}

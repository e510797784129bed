package io.ringshift.examples.growth;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** An example as a process of its own, with only its own class path. */
final class ExampleAppProcess implements AutoCloseable {
    static final JsonMapper JSON = new JsonMapper();

    private static final Pattern STARTED = Pattern.compile("Tomcat started on port (\\d+)");
    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final Process process;
    private final Path log;
    private final String address;

    /** Its output goes to {@code target/EXAMPLE-STAGE.log}. */
    ExampleAppProcess(String example, String stage, Map<String, String> environment, String... arguments)
            throws IOException {
        Path target = Path.of("..", example, "target");
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-cp",
                target.resolve("classes") + File.pathSeparator + Files.readString(target.resolve("classpath.txt")),
                "io.ringshift.examples." + example + ".ShopApplication",
                "--server.port=0"));
        command.addAll(List.of(arguments));
        log = Path.of("target", example + "-" + stage + ".log");
        ProcessBuilder builder =
                new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile());
        builder.environment().putAll(environment);
        process = builder.start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        try {
            await().atMost(Duration.ofMinutes(3))
                    .until(() ->
                            !process.isAlive() || STARTED.matcher(readLog()).find());
            Matcher started = STARTED.matcher(readLog());
            assertThat(started.find()).as(readLog()).isTrue();
            address = "http://127.0.0.1:" + started.group(1);
        } catch (RuntimeException | AssertionError e) {
            close();
            throw e;
        }
    }

    private String readLog() throws IOException {
        return new String(Files.readAllBytes(log), UTF_8);
    }

    JsonNode sendRequest(String method, String path, Object body, int expectedStatus)
            throws IOException, InterruptedException {
        HttpResponse<String> response = HTTP.send(
                HttpRequest.newBuilder(URI.create(address + path))
                        .header("Content-Type", "application/json")
                        .timeout(Duration.ofMinutes(1))
                        .method(
                                method,
                                HttpRequest.BodyPublishers.ofString(body == null ? "" : JSON.writeValueAsString(body)))
                        .build(),
                HttpResponse.BodyHandlers.ofString());
        assertThat(response.statusCode())
                .as("%s %s; see %s", method, path, log.toAbsolutePath())
                .isEqualTo(expectedStatus);
        return JSON.readTree(response.body());
    }

    @Override
    public void close() {
        process.destroy();
        process.onExit().completeOnTimeout(process, 30, TimeUnit.SECONDS).join().destroyForcibly();
    }
}

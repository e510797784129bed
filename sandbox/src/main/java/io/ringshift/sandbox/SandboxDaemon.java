package io.ringshift.sandbox;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.stream.Collectors;

/**
 * The detached JVM that hosts a {@link Sandbox}.
 * <ol>
 *   <li>It reports its servers on standard output.
 *   <li>It waits for the parent process to store them and close standard input.
 *   <li>It runs as long as the state file contains its token.
 * </ol>
 *
 * <p>So no sandbox keeps running that a later command could not find, even if the parent is killed during startup.
 */
final class SandboxDaemon {
    private static final String READY = "ready ";
    private static final String FAILED = "failed ";

    private SandboxDaemon() {}

    /** Starts the daemon, and stores its password and state once all its servers accept connections. */
    static SandboxState launch(UserEnvironment environment, int servers, Path stateFile, Path passwordFile)
            throws IOException {
        UUID token = UUID.randomUUID();
        Path log = stateFile.resolveSibling("host.log");
        ProcessBuilder builder = new ProcessBuilder(TempProcessDirectory.wrapWithSetsid(List.of(
                        UserEnvironment.getJavaExecutable(),
                        "-Xmx256m",
                        "-XX:+UseSerialGC",
                        SandboxDaemon.class.getName(),
                        token.toString(),
                        Integer.toString(servers),
                        stateFile.toString())))
                .redirectError(log.toFile());
        builder.environment().clear();
        builder.environment().putAll(environment.variables());
        // Not an argument: the system shows only the start of a long command line, and the token must be in it.
        builder.environment().put("CLASSPATH", System.getProperty("java.class.path"));
        Process host = builder.start();
        try (BufferedReader output = host.inputReader(UTF_8)) {
            String report = output.lines()
                    .filter(line -> line.startsWith(READY) || line.startsWith(FAILED))
                    .findFirst()
                    .orElse(FAILED + "the sandbox did not start; see " + log);
            if (report.startsWith(FAILED)) {
                throw new SandboxException(report.substring(FAILED.length()));
            }
            List<String> fields = List.of(report.split(" "));
            SandboxState state = new SandboxState(host.pid(), token, fields.get(2), fields.subList(3, fields.size()));
            PrivateFiles.writePrivate(passwordFile, fields.get(1));
            state.write(stateFile);
            return state;
        } finally {
            host.getOutputStream().close();
        }
    }

    public static void main(String[] arguments) {
        try {
            serve(UUID.fromString(arguments[0]), Integer.parseInt(arguments[1]), Path.of(arguments[2]));
            System.exit(0);
        } catch (Throwable e) {
            report(FAILED + (e instanceof SandboxException ? e.getMessage() : e));
            // Exit explicitly: ZooKeeper's threads would keep this JVM alive after main returns.
            System.exit(1);
        }
    }

    private static void serve(UUID token, int count, Path stateFile) throws IOException, InterruptedException {
        EmbeddedZooKeeper zooKeeper = EmbeddedZooKeeper.start();
        Runtime.getRuntime().addShutdownHook(new Thread(zooKeeper::close));
        List<MysqlServer> servers = MysqlServer.start(count);
        servers.forEach(server -> Runtime.getRuntime().addShutdownHook(new Thread(server::close)));

        String urls = servers.stream().map(server -> server.url("")).collect(Collectors.joining(" "));
        report(READY + servers.get(0).password() + " " + zooKeeper.connectString() + " " + urls);
        System.in.readAllBytes();
        while (SandboxState.read(stateFile)
                .filter(state -> state.token().equals(token))
                .isPresent()) {
            Thread.sleep(1000);
        }
    }

    private static void report(String line) {
        System.out.writeBytes((line + "\n").getBytes(UTF_8));
        System.out.flush();
    }
}

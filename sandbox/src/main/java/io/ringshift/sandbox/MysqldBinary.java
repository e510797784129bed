package io.ringshift.sandbox;

import static io.ringshift.sandbox.SandboxException.callUnchecked;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** A MySQL server program on this machine. */
record MysqldBinary(Path path, String version) implements MysqlProvider {
    private static final Pattern VERSION = Pattern.compile(" Ver ((\\d{1,4})\\.\\d+\\.\\d+)");
    private static final Pattern FIXED_AT_INITIALIZATION =
            Pattern.compile("--(lower.case.table.names|innodb.page.size)=\\w+");

    /** The one version before 8.0 that runs, as the source of a sync job. It is used only on request. */
    static final String LEGACY_VERSION = "5.7";

    /**
     * Empty unless the program runs and is MySQL 8.0 or later, or has the {@code requestedVersion} version. MariaDB also installs
     * a mysqld.
     */
    static Optional<MysqldBinary> probe(Path program, String requestedVersion) {
        try {
            Path path = program.toRealPath();
            Process process = new ProcessBuilder(path.toString(), "--no-defaults", "--version")
                    .redirectErrorStream(true)
                    .start();
            process.getOutputStream().close();
            String banner = new String(process.getInputStream().readNBytes(4096), UTF_8);
            process.destroy();
            Matcher version = VERSION.matcher(banner);
            return version.find()
                            && (Integer.parseInt(version.group(2)) >= 8
                                    || (requestedVersion.equals(LEGACY_VERSION)
                                            && version.group(1).startsWith(LEGACY_VERSION + ".")))
                            && !banner.contains("MariaDB")
                    ? Optional.of(new MysqldBinary(path, version.group(1)))
                    : Optional.empty();
        } catch (IOException cannotRun) {
            return Optional.empty();
        }
    }

    @Override
    public MysqlProcess create(TempProcessDirectory tempDirectory, List<String> options, String user, String password)
            throws IOException {
        createDataDirectory(tempDirectory, UserEnvironment.current().getCacheDirectory(), options);
        return new LocalMysql(this, tempDirectory, options, user, password);
    }

    @Override
    public List<Path> getClientPaths(String name) {
        // Packages put mysqld in sbin and its clients in bin.
        return List.of(
                path.resolveSibling(name), path.resolveSibling("../bin/" + name).normalize());
    }

    /** Returns the base command line of a server that keeps all its files in {@code tempDirectory}. */
    List<String> buildCommand(TempProcessDirectory tempDirectory) {
        List<String> command = new ArrayList<>(List.of(
                path.toString(),
                "--no-defaults",
                "--datadir=" + tempDirectory.resolve("data"),
                "--tmpdir=" + tempDirectory.resolve("."),
                "--secure-file-priv=NULL"));
        if (UserEnvironment.isRoot()) {
            command.add("--user=root");
        }
        return command;
    }

    /** Copies the data directory from a cached template, because initializing one takes seconds. */
    private void createDataDirectory(TempProcessDirectory tempDirectory, Path cache, List<String> serverOptions) {
        List<String> options = serverOptions.stream()
                .filter(FIXED_AT_INITIALIZATION.asMatchPredicate())
                .toList();
        Path template = cache.resolve("template-v1-%s-%08x".formatted(version, (path + " " + options).hashCode()));
        callUnchecked("create a MySQL data directory from " + template, () -> {
            PrivateFiles.runWithLock(
                    template, () -> Files.exists(template) ? template : createTemplate(template, options));
            PrivateFiles.copyTree(template, tempDirectory.resolve("data"));
            return template;
        });
    }

    private Path createTemplate(Path template, List<String> options) throws IOException, InterruptedException {
        // Not in the cache directory, because AppArmor denies a packaged mysqld access to home directories.
        try (TempProcessDirectory tempDirectory = new TempProcessDirectory("template")) {
            List<String> command = buildCommand(tempDirectory);
            command.addAll(List.of("--initialize-insecure", "--skip-log-bin", "--loose-innodb-redo-log-capacity=8M"));
            command.addAll(options);
            Path log = tempDirectory.resolve("mysqld.log");
            if (tempDirectory.launch(command, log).waitFor() != 0) {
                throw new SandboxException(path + " could not initialise a data directory: " + readErrors(log));
            }
            // Without this file, each copy generates its own server_uuid.
            Files.delete(tempDirectory.resolve("data/auto.cnf"));
            Path stagingDirectory = template.resolveSibling(template.getFileName() + ".draft");
            PrivateFiles.deleteTree(stagingDirectory);
            PrivateFiles.copyTree(tempDirectory.resolve("data"), stagingDirectory);
            return Files.move(stagingDirectory, template);
        }
    }

    /** Returns the first three error lines of {@code log}, joined into one line. */
    static String readErrors(Path log) throws IOException {
        return readLog(log)
                .lines()
                .filter(line -> !line.contains("[System]") && !line.contains("[Warning]") && !line.contains("[Note]"))
                .map(line -> line.replaceFirst("^.*\\[ERROR] (\\[[^]]*] )*", ""))
                .limit(3)
                .collect(Collectors.joining(" "));
    }

    static String readLog(Path log) throws IOException {
        return new String(Files.readAllBytes(log), UTF_8);
    }
}

package io.ringshift.bench;

import com.google.common.base.Splitter;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.io.File;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Builds class paths that contain only one benchmarked library's dependencies and the benchmark's own classes. */
final class ClassPaths {
    private static final Splitter ENTRIES = Splitter.on(File.pathSeparatorChar);
    private static final Pattern ARTIFACT = Pattern.compile("(?m)^\\s+[\\w.-]+:([\\w.-]+):jar:");

    private ClassPaths() {}

    static String getHikariClassPath() {
        return filterCurrentClassPath(Stream.of("HikariCP", "mysql-connector-j", "slf4j-api"));
    }

    /** Uses the dependency list written by the driver's build, plus HikariCP for the application's pool. */
    static String getRingshiftClassPath() throws IOException {
        String dependencyList = Files.readString(findRepositoryRoot().resolve("router/target/dependencies.txt"));
        return filterCurrentClassPath(Stream.concat(
                Stream.of("ringshift-router", "HikariCP"),
                ARTIFACT.matcher(dependencyList).results().map(found -> found.group(1))));
    }

    /**
     * Runs Maven to download the dependencies of the project {@code name} and compile it, and returns its class path.
     */
    static String buildPeerClassPath(String name, Path tempDirectory, String... mavenOptions) throws IOException {
        Path project = findRepositoryRoot().resolve("bench").resolve(name);
        Path classPathFile = tempDirectory.resolve(name + ".path");
        List<String> command = new ArrayList<>(List.of(
                findRepositoryRoot().resolve("mvnw").toString(),
                "--batch-mode",
                "--quiet",
                "--file=" + project,
                "compile",
                "dependency:build-classpath",
                "-DincludeScope=runtime",
                "-Dmdep.outputFile=" + classPathFile));
        command.addAll(List.of(mavenOptions));
        Subprocesses.runPipeline(List.of(command));
        return String.join(
                File.pathSeparator,
                getBenchClassesPath().toString(),
                project.resolve("target/classes").toString(),
                Files.readString(classPathFile));
    }

    /** Picks from this JVM's class path, which has jars or, in a test, the directories of modules. */
    private static String filterCurrentClassPath(Stream<String> artifacts) {
        Pattern artifactPattern = Pattern.compile(artifacts
                .map(name -> "[/.]" + Pattern.quote(name) + "-\\d[^/]*\\.jar$|/"
                        + Pattern.quote(name.replace("ringshift-", "")) + "/target/classes/?$")
                .collect(Collectors.joining("|")));
        return Stream.concat(
                        Stream.of(getBenchClassesPath().toString()),
                        ENTRIES.splitToStream(System.getProperty("java.class.path"))
                                .filter(artifactPattern.asPredicate()))
                .collect(Collectors.joining(File.pathSeparator));
    }

    private static Path getBenchClassesPath() {
        try {
            return Path.of(ClassPaths.class
                    .getProtectionDomain()
                    .getCodeSource()
                    .getLocation()
                    .toURI());
        } catch (URISyntaxException e) {
            throw new IllegalStateException(e);
        }
    }

    private static Path findRepositoryRoot() {
        for (Path directory = getBenchClassesPath(); directory != null; directory = directory.getParent()) {
            if (Files.exists(directory.resolve("mvnw"))) {
                return directory;
            }
        }
        throw RingshiftException.failed(
                ErrorCode.IO_ERROR, "This benchmark runs only in a checkout. Start it with ./ringshift bench.");
    }
}

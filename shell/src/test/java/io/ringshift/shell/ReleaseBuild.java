package io.ringshift.shell;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import io.ringshift.sandbox.Sandbox;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** Builds the shell and the driver of an earlier commit from this repository's history, and caches their jars. */
final class ReleaseBuild {
    private static final Path REPOSITORY = Path.of("..").toAbsolutePath().normalize();

    private ReleaseBuild() {}

    /** Returns the class path of {@code commit}, which is built in {@code buildDirectory} unless it is cached. */
    static String getClassPath(String commit, Path buildDirectory) throws IOException, InterruptedException {
        Path jarDirectory = Sandbox.getCacheDirectory().resolve("release-" + commit);
        if (!Files.isDirectory(jarDirectory)) {
            buildShell(commit, buildDirectory);
            cacheJars(buildDirectory.resolve("shell/target"), jarDirectory);
        }
        return jarDirectory + "/*";
    }

    private static void buildShell(String commit, Path directory) throws IOException, InterruptedException {
        Path archive = directory.resolve("source.tar");
        runCommand(
                directory,
                "Cannot read commit " + commit + " from the Git history of " + REPOSITORY
                        + ". Run this test in a full clone; in a shallow clone, run 'git fetch --unshallow' first.",
                "git",
                "-C",
                REPOSITORY.toString(),
                "archive",
                "--output",
                archive.toString(),
                commit);
        runCommand(directory, "Cannot extract " + archive + ".", "tar", "-xf", archive.toString());
        runCommand(
                directory,
                "Cannot build commit " + commit + ".",
                "./mvnw -B -q -P-release -Dmaven.test.skip=true -pl shell -am package".split(" "));
    }

    /** The final rename is atomic, so that an interrupted build leaves no incomplete {@code jarDirectory}. */
    private static void cacheJars(Path targetDirectory, Path jarDirectory) throws IOException {
        Path stagingDirectory =
                Files.createTempDirectory(Files.createDirectories(jarDirectory.getParent()), "staging-");
        try (Stream<Path> files = Files.walk(targetDirectory, 2)) {
            for (Path jar :
                    files.filter(file -> file.toString().endsWith(".jar")).toList()) {
                Files.copy(jar, stagingDirectory.resolve(jar.getFileName()));
            }
        }
        Files.move(stagingDirectory, jarDirectory, ATOMIC_MOVE);
    }

    private static void runCommand(Path directory, String failureMessage, String... command)
            throws IOException, InterruptedException {
        Path log = directory.resolve("build.log");
        ProcessBuilder builder = new ProcessBuilder(command).directory(directory.toFile());
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        builder.environment()
                .put(
                        "MAVEN_OPTS",
                        "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "
                                + System.getenv().getOrDefault("MAVEN_OPTS", ""));
        Process process =
                builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
        if (process.waitFor() != 0) {
            throw new AssertionError(failureMessage + "\n" + Files.readString(log));
        }
    }
}

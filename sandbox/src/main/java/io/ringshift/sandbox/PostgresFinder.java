package io.ringshift.sandbox;

import static io.ringshift.sandbox.SandboxException.callUnchecked;

import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** Finds or installs PostgreSQL, and selects the user that runs it, since it does not run as root. */
final class PostgresFinder {
    static final int NOBODY_UID = 65_534;

    private static final String DEFAULT_VERSION = "17";

    /** Used when running as root, whose own cache directory other users cannot read. */
    private static final Path SHARED_CACHE = Path.of("/var/cache/ringshift");

    private PostgresFinder() {}

    /** The directory with {@code initdb}, {@code postgres} and {@code pg_ctl}. */
    static Path find(UserEnvironment environment) {
        return findOrInstall(environment)
                .orElseThrow(() -> new SandboxException(
                        "PostgreSQL not found; install one of: PostgreSQL server, micromamba, mamba or conda"));
    }

    /** Returns empty if PostgreSQL is not installed and no conda client can install it. */
    static Optional<Path> findOrInstall(UserEnvironment environment) {
        Optional<String> requestedVersion = environment.get("RINGSHIFT_POSTGRESQL_VERSION");
        String version = requestedVersion.orElse(DEFAULT_VERSION);
        if (!version.matches("\\d\\d")) {
            throw new SandboxException("RINGSHIFT_POSTGRESQL_VERSION '" + version
                    + "' is not a major version of PostgreSQL; specify one such as 17");
        }
        String[] debianDirectories = IntStream.iterate(30, major -> major >= 12, major -> major - 1)
                .mapToObj(major -> "/usr/lib/postgresql/" + major + "/bin")
                .toArray(String[]::new);
        return environment.findExecutables("postgres", debianDirectories).stream()
                .filter(program -> requestedVersion.isEmpty() && isRunnable(program))
                .findFirst()
                .or(() -> {
                    CondaInstaller conda =
                            CondaInstaller.postgresql(environment, getCacheDirectory(environment), version);
                    return conda.findInstalled().or(conda::install);
                })
                .map(program -> callUnchecked(
                        "find " + program, () -> program.toRealPath().resolveSibling("")));
    }

    private static Path getCacheDirectory(UserEnvironment environment) {
        return UserEnvironment.isRoot()
                ? callUnchecked(
                        "create " + SHARED_CACHE,
                        () -> Files.setPosixFilePermissions(
                                Files.createDirectories(SHARED_CACHE), PosixFilePermissions.fromString("rwxr-xr-x")))
                : environment.getCacheDirectory();
    }

    private static boolean isRunnable(Path program) {
        return callUnchecked(
                "run " + program,
                () -> new ProcessBuilder(buildCommand(program, "--version"))
                                .redirectOutput(Redirect.DISCARD)
                                .redirectError(Redirect.DISCARD)
                                .start()
                                .waitFor()
                        == 0);
    }

    /** A command line that runs a program as the user who may own a server. */
    static List<String> buildCommand(Path program, String... arguments) {
        List<String> command = new ArrayList<>(
                UserEnvironment.isRoot()
                        ? List.of("setpriv", "--reuid=" + NOBODY_UID, "--regid=" + NOBODY_UID, "--clear-groups")
                        : List.of());
        command.add(program.toString());
        command.addAll(List.of(arguments));
        return command;
    }
}

package io.ringshift.sandbox;

import static io.ringshift.sandbox.SandboxException.callUnchecked;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** Installs one version of a server from conda-forge into a cache directory. */
final class CondaInstaller {
    private final UserEnvironment environment;
    private final String product;
    private final List<String> packages;
    private final String alternativeRemedy;
    private final Path prefix;
    private final Path program;
    // A conda prefix cannot be renamed atomically, so this marker file distinguishes a complete install from an
    // interrupted one.
    private final Path completionMarker;

    private CondaInstaller(
            UserEnvironment environment,
            String product,
            Path prefix,
            String program,
            List<String> packages,
            String alternativeRemedy) {
        this.environment = environment;
        this.product = product;
        this.packages = packages;
        this.alternativeRemedy = alternativeRemedy;
        this.prefix = prefix;
        this.program = prefix.resolve("bin").resolve(program);
        this.completionMarker = prefix.resolve("ringshift-install-v1");
    }

    static CondaInstaller mysql(UserEnvironment environment, String version) {
        return new CondaInstaller(
                environment,
                "MySQL " + version,
                environment.getCacheDirectory().resolve("mysql-" + version),
                "mysqld",
                // Before 8.0, one package has both.
                version.equals(MysqldBinary.LEGACY_VERSION)
                        ? List.of("mysql=" + version)
                        : List.of("mysql-server=" + version, "mysql-client=" + version),
                "set RINGSHIFT_MYSQLD to a mysqld");
    }

    static CondaInstaller postgresql(UserEnvironment environment, Path cache, String version) {
        return new CondaInstaller(
                environment,
                "PostgreSQL " + version,
                cache.resolve("postgresql-" + version),
                "postgres",
                List.of("postgresql=" + version),
                "put postgres on the PATH");
    }

    /** Returns the server executable of a completed install, if there is one. */
    Optional<Path> findInstalled() {
        return Optional.of(program).filter(server -> Files.exists(completionMarker) && Files.exists(server));
    }

    /** Installs unless another process just has, and returns the server; empty when there is no conda client. */
    Optional<Path> install() {
        return Stream.of("micromamba", "mamba", "conda")
                .flatMap(name -> environment.findExecutables(name).stream())
                .findFirst()
                .flatMap(client -> callUnchecked(
                        "install " + product + " into " + prefix,
                        () -> PrivateFiles.runWithLock(
                                prefix, () -> findInstalled().isPresent() ? findInstalled() : createPrefix(client))));
    }

    private Optional<Path> createPrefix(Path client) throws Exception {
        System.err.printf(
                "Installing %s from conda-forge into %s with %s. This happens once.%n",
                product, prefix, client.getFileName());
        PrivateFiles.deleteTree(prefix);
        List<String> command = new ArrayList<>(List.of(
                client.toString(),
                "create",
                "--yes",
                "--prefix",
                prefix.toString(),
                "--override-channels",
                "-c",
                "conda-forge"));
        command.addAll(packages);
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        process.getOutputStream().close();
        process.getInputStream().transferTo(System.err);
        if (process.waitFor() != 0) {
            throw new SandboxException(client.getFileName() + " could not install " + product
                    + " from conda-forge; check the network and the version, or " + alternativeRemedy);
        }
        Files.createFile(completionMarker);
        return findInstalled();
    }
}

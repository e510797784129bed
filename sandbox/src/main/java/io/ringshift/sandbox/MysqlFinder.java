package io.ringshift.sandbox;

import java.nio.file.Path;
import java.util.Optional;
import java.util.function.BooleanSupplier;

/** Selects the MySQL provider: a local binary, a conda install or a Docker image. */
final class MysqlFinder {
    private static final String DEFAULT_VERSION = "8.4";

    private final UserEnvironment environment;
    private final BooleanSupplier dockerAvailable;
    private final String[] systemDirectories;

    MysqlFinder(UserEnvironment environment) {
        this(environment, () -> DockerMysql.isDockerAvailable(environment), "/usr/sbin");
    }

    MysqlFinder(UserEnvironment environment, BooleanSupplier dockerAvailable, String... systemDirectories) {
        this.environment = environment;
        this.dockerAvailable = dockerAvailable;
        this.systemDirectories = systemDirectories;
    }

    /**
     * Returns the MySQL that the environment selects, or else the first available of: local binary, cached conda
     * install, Docker image, new conda install.
     */
    MysqlProvider find() {
        CondaInstaller conda = CondaInstaller.mysql(environment, DEFAULT_VERSION);
        return environment
                .get("RINGSHIFT_MYSQLD")
                .map(path -> requireBinary(Path.of(path), "", "set RINGSHIFT_MYSQLD to the path of one, or unset it"))
                .or(() -> environment.get("RINGSHIFT_MYSQL_VERSION").map(this::find))
                .or(() -> findInstalled(""))
                .or(() -> conda.findInstalled().map(program -> requireCachedBinary(program, "")))
                .or(() -> findDockerImage(DEFAULT_VERSION))
                .or(() -> conda.install().map(program -> requireCachedBinary(program, "")))
                .orElseThrow(() -> createNotFoundError("MySQL 8.0 or later"));
    }

    MysqlProvider find(String version) {
        if (!version.equals(MysqldBinary.LEGACY_VERSION) && !version.matches("([89]|[1-9]\\d)(\\.\\d{1,3}){0,2}")) {
            throw new SandboxException("'" + version
                    + "' is not a MySQL version that the sandbox supports; specify one such as 8.0, 8.4 or 9.6");
        }
        CondaInstaller conda = CondaInstaller.mysql(environment, version);
        return findInstalled(version)
                .or(() ->
                        conda.findInstalled().or(conda::install).map(program -> requireCachedBinary(program, version)))
                .or(() -> findDockerImage(version))
                .orElseThrow(() -> createNotFoundError("MySQL " + version));
    }

    /** Finds a local mysqld of {@code version}. An empty {@code version} matches any. */
    private Optional<MysqlProvider> findInstalled(String version) {
        return environment.findExecutables("mysqld", systemDirectories).stream()
                .flatMap(program -> MysqldBinary.probe(program, version).stream())
                .filter(mysqld -> version.isEmpty() || (mysqld.version() + ".").startsWith(version + "."))
                .map(MysqlProvider.class::cast)
                .findFirst();
    }

    private Optional<MysqlProvider> findDockerImage(String version) {
        return dockerAvailable.getAsBoolean() ? Optional.of(new DockerMysql.Image(version)) : Optional.empty();
    }

    private MysqlProvider requireCachedBinary(Path program, String version) {
        return requireBinary(program, version, "delete " + environment.getCacheDirectory() + " to reinstall it");
    }

    private static MysqlProvider requireBinary(Path program, String version, String remedy) {
        return MysqldBinary.probe(program, version)
                .orElseThrow(() ->
                        new SandboxException(program + " is not a working mysqld of MySQL 8.0 or later; " + remedy));
    }

    private static SandboxException createNotFoundError(String requestedProduct) {
        return new SandboxException(requestedProduct
                + " not found; install one of: MySQL server (mysqld), Docker, micromamba, mamba or conda");
    }
}

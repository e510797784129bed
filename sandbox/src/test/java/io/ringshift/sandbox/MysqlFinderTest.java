package io.ringshift.sandbox;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests the search order, with shell scripts as fake executables. */
class MysqlFinderTest {
    private final Map<String, String> variables = new HashMap<>();
    private Path root;
    private boolean docker;

    @BeforeEach
    void setUpEmptyEnvironment(@TempDir Path directory) throws IOException {
        root = directory.toRealPath();
        variables.put("PATH", root.resolve("first") + ":" + root.resolve("second"));
        variables.put("XDG_CACHE_HOME", root.resolve("the cache").toString());
    }

    @Test
    void reportsInstallOptionsInOneLine() {
        assertThatThrownBy(this::find).message().hasLineCount(1).contains("mysqld", "Docker", "micromamba");
    }

    @Test
    void skipsMariaDbAndOldVersions() throws IOException {
        createFakeMysqld("first/mysqld", "10.11.6-MariaDB-0+deb12u1");
        createFakeMysqld("second/mysqld", "5.7.44");
        Path expected = createFakeMysqld("sbin/mysqld", "8.0.36-0ubuntu0.22.04.1");

        assertThat(find()).isEqualTo(new MysqldBinary(expected, "8.0.36"));
    }

    @Test
    void configuredBinaryTakesPrecedenceAndFailsIfMissing() throws IOException {
        createFakeMysqld("first/mysqld", "8.4.2");
        Path chosen = createFakeMysqld("elsewhere/mysqld", "9.6.0");
        variables.put("RINGSHIFT_MYSQLD", chosen.toString());
        assertThat(find()).isEqualTo(new MysqldBinary(chosen, "9.6.0"));

        Files.delete(chosen);
        assertThatThrownBy(this::find).hasMessageContainingAll(chosen.toString(), "RINGSHIFT_MYSQLD");
    }

    @Test
    void prefersCachedInstallThenDockerThenNewInstall() throws IOException {
        Path client = createFakeCondaClient("8.4.2", 0);
        docker = true;
        assertThat(find()).isEqualTo(new DockerMysql.Image("8.4"));

        docker = false;
        MysqlProvider installed = find();
        assertThat(root.resolve("arguments"))
                .content()
                .contains("--override-channels -c conda-forge mysql-server=8.4 mysql-client=8.4");

        docker = true;
        Files.delete(client);
        assertThat(find()).isInstanceOf(MysqldBinary.class).isEqualTo(installed);
    }

    @Test
    void installsRequestedVersionAlongsideExistingOne() throws IOException {
        createFakeMysqld("first/mysqld", "8.4.2");
        createFakeCondaClient("9.6.0", 0);
        variables.put("RINGSHIFT_MYSQL_VERSION", "9.6");
        assertThat(find())
                .isEqualTo(new MysqldBinary(root.resolve("the cache/ringshift/mysql-9.6/bin/mysqld"), "9.6.0"));

        variables.put("RINGSHIFT_MYSQL_VERSION", "../9.6");
        assertThatThrownBy(this::find).hasMessageContaining("not a MySQL version");
    }

    @Test
    void anInterruptedInstallIsNotUsed() throws IOException {
        createFakeCondaClient("8.4.1", 1);
        assertThatThrownBy(this::find).hasMessageContaining("could not install");

        createFakeCondaClient("8.4.2", 0);
        assertThat(((MysqldBinary) find()).version()).isEqualTo("8.4.2");
    }

    private MysqlProvider find() {
        return new MysqlFinder(
                        new UserEnvironment(variables),
                        () -> docker,
                        root.resolve("sbin").toString())
                .find();
    }

    private Path createFakeMysqld(String name, String version) throws IOException {
        return createScript(name, "echo 'mysqld  Ver " + version + " for Linux on x86_64'");
    }

    private Path createFakeCondaClient(String version, int exitCode) throws IOException {
        return createScript("second/mamba", """
                echo "$@" >'%s'
                mkdir -p "$4/bin" && cp '%s' "$4/bin"
                exit %s
                """.formatted(
                        root.resolve("arguments"), createFakeMysqld("package/mysqld", version), exitCode));
    }

    private Path createScript(String name, String body) throws IOException {
        Path file = root.resolve(name);
        Files.createDirectories(file.getParent());
        assertThat(Files.writeString(file, "#!/bin/sh\n" + body).toFile().setExecutable(true))
                .isTrue();
        return file;
    }
}

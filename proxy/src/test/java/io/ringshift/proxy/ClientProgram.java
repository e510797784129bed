package io.ringshift.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The command line and environment of a client in another process. Each factory checks that its client is installed. */
record ClientProgram(List<String> command, Map<String, String> environment) {
    private static final Path SOURCES = Path.of("src/test/resources/clients").toAbsolutePath();
    private static final Path BUILD_DIRECTORY = Path.of("target/clients").toAbsolutePath();

    /** Debian's packages install their modules only for this interpreter. */
    private static final String PYTHON = "/usr/bin/python3";

    static ClientProgram of(String... command) {
        return new ClientProgram(List.of(command), Map.of());
    }

    /** Returns a program of MySQL's distribution, which takes its address and account from the {@code DB_} variables. */
    static ClientProgram ofMysql(String name) {
        return of(
                "sh",
                "-c",
                "MYSQL_PWD=$DB_PASSWORD exec \"$0\" --no-defaults -h 127.0.0.1 -P \"$DB_PORT\" -u \"$DB_USER\" \"$@\"",
                SharedServers.mysql(0).program(name).toString());
    }

    static ClientProgram ofPyMysql() {
        of(PYTHON, "-c", "import pymysql, cryptography").requireSuccess("python3-pymysql python3-cryptography");
        return of(PYTHON, getSource("pymysql_client.py"));
    }

    static ClientProgram ofDjango() {
        of(PYTHON, "-c", "import django, MySQLdb").requireSuccess("python3-django python3-mysqldb");
        return of(PYTHON, "-B", getSource("django/client.py"));
    }

    static ClientProgram ofPdo() {
        of("php", "--ri", "pdo_mysql").requireSuccess("php-cli php-mysql");
        return of("php", "-d", "display_errors=stderr", getSource("pdo_client.php"));
    }

    static ClientProgram ofActiveRecord() {
        of("ruby", "-e", "gem 'mysql2'; gem 'activerecord'").requireSuccess("ruby-mysql2 ruby-activerecord");
        return of("ruby", getSource("rails/client.rb"));
    }

    static ClientProgram buildGoClient() {
        String executable = BUILD_DIRECTORY.resolve("go_client").toString();
        new ClientProgram(
                        List.of("go", "build", "-o", executable, getSource("go_client.go")),
                        Map.of("GO111MODULE", "off", "GOPATH", "/usr/share/gocode"))
                .requireSuccess("golang-go golang-github-go-sql-driver-mysql-dev");
        return of(executable);
    }

    /** Installs the locked npm packages in the build directory, unless it has them. */
    static ClientProgram installNodeClient(String script) throws IOException {
        Path lockFile = SOURCES.resolve("node/package-lock.json");
        Path installedLockFile = Files.createDirectories(BUILD_DIRECTORY).resolve("installed-lock.json");
        if (!Files.exists(installedLockFile) || Files.mismatch(lockFile, installedLockFile) >= 0) {
            for (String file : List.of("package.json", "package-lock.json")) {
                Files.copy(
                        lockFile.resolveSibling(file),
                        BUILD_DIRECTORY.resolve(file),
                        StandardCopyOption.REPLACE_EXISTING);
            }
            of(
                            "npm",
                            "ci",
                            "--prefix",
                            BUILD_DIRECTORY.toString(),
                            "--ignore-scripts",
                            "--prefer-offline",
                            "--no-audit")
                    .requireSuccess("nodejs npm");
            Files.copy(lockFile, installedLockFile, StandardCopyOption.REPLACE_EXISTING);
        }
        return new ClientProgram(
                List.of("node", getSource("node/" + script)),
                Map.of("NODE_PATH", BUILD_DIRECTORY.resolve("node_modules").toString()));
    }

    private static String getSource(String name) {
        return SOURCES.resolve(name).toString();
    }

    ClientProgram withArguments(String... arguments) {
        return new ClientProgram(
                Stream.concat(command.stream(), Stream.of(arguments)).toList(), environment);
    }

    private void requireSuccess(String debianPackages) {
        try (ClientProcess process = new ClientProcess(this, Map.of(), new byte[0])) {
            assertThat(process.awaitExit()).as(process.readErrors()).isZero();
        } catch (IOException | AssertionError e) {
            throw new AssertionError(
                    command + " has failed. Install the client with: apt-get install " + debianPackages, e);
        }
    }
}

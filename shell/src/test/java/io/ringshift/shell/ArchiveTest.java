package io.ringshift.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Runs the README's build commands in a clone of the last commit, then uses the distribution archive as a new user would. */
@Tag("long")
@EnabledOnOs(OS.LINUX)
class ArchiveTest {
    private static final Path CHECKOUT = Path.of("..").toAbsolutePath().normalize();

    @TempDir
    Path directory;

    @Test
    void archiveBuiltFromCloneRunsDemoStandalone() throws Exception {
        runShellScript("git clone -q '" + CHECKOUT.toUri() + "' clone");
        for (String line :
                Manual.readCodeBlocks("README.md", "sh").get(0).lines().toList()) {
            if (line.startsWith("./mvnw verify")) {
                // This is the build that runs the tests, so it cannot be one of them.
                assertThat(ShellProcessFixture.readFile(CHECKOUT.resolve(".ci/run")))
                        .contains("exec " + line.replaceFirst(" *#.*", "\n"));
            } else {
                System.out.println(runShellScript("cd clone; " + line));
            }
        }
        assertThat(runShellScript("ls clone/router/target clone/idgen/target")
                        .lines()
                        .filter(file -> file.matches(".*-(sources|javadoc)\\.jar")))
                .hasSize(4);

        runShellScript(
                "mkdir 'my tools' 'my home'; tar -xzf clone/dist/target/ringshift-*.tar.gz -C 'my tools' --strip-components 1;"
                        + " rm -rf clone; ln -s '../my tools/bin/ringshift' 'my home/ringshift'");
        assertThat(ShellProcessFixture.readFile(directory.resolve("my tools/licenses/THIRD-PARTY.txt")))
                .contains("com.mysql:mysql-connector-j", "FOSS Exception", "org.apache.zookeeper:zookeeper")
                .doesNotContain("junit", "io.ringshift");
        assertThat(runShellScript("cd 'my tools'; ls . systemd licenses/mysql-connector-j"))
                .contains("NOTICE", "ringshift-worker.service", "-sources.jar");
        assertThat(runShellScript("bash -c \". 'my tools/completion/ringshift.bash'; complete -p ringshift\""))
                .contains("_ringshift");

        assertLinksResolve(directory.resolve("my tools"));

        String user = prepareNonRootCommandPrefix();
        assertThat(runShellScript(user + "id -u").strip()).isNotEqualTo("0");
        assertThat(runShellScript(user + "./ringshift version")).matches("ringshift \\d\\S+\n");
        assertThat(runShellScript(user + "./ringshift demo")).contains("are stored exactly once");
    }

    private static void assertLinksResolve(Path archive) throws IOException {
        Pattern relativeLink = Pattern.compile("]\\(([^)#:]+)[)#]");
        try (Stream<Path> files = Files.walk(archive)) {
            assertThat(files.filter(file ->
                                    file.toString().endsWith(".md") && !file.startsWith(archive.resolve("licenses")))
                            .flatMap(page -> relativeLink
                                    .matcher(ShellProcessFixture.readFile(page))
                                    .results()
                                    .map(link -> page.resolveSibling(link.group(1)))))
                    .isNotEmpty()
                    .allSatisfy(target -> assertThat(target).exists());
        }
    }

    /** The start of a command line. The user gets a copy of a cached MySQL, to save installing it again. */
    private String prepareNonRootCommandPrefix() throws Exception {
        Path install = Path.of(SharedServers.mysql(0).clientCommand("mysql").get(0))
                .getParent()
                .getParent();
        if (install.getParent() != null && install.getParent().endsWith("ringshift")) {
            runShellScript("mkdir -p 'my home/.cache/ringshift'; cp -a '" + install + "' 'my home/.cache/ringshift'");
        }
        String start = "cd 'my home'; export HOME=\"$PWD\"; unset XDG_CACHE_HOME; ";
        if (!runShellScript("id -u").strip().equals("0")) {
            return start;
        }
        runShellScript("chmod 755 .; chown -R nobody 'my home'");
        return start + "setpriv --reuid nobody --regid \"$(id -g nobody)\" --clear-groups ";
    }

    private String runShellScript(String script) throws IOException, InterruptedException {
        Path log = Files.createTempFile(directory, "log", ".txt");
        Process process = new ProcessBuilder("sh", "-ec", script)
                .directory(directory.toFile())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        try {
            assertThat(process.waitFor(15, TimeUnit.MINUTES)).as(script).isTrue();
            assertThat(process.exitValue())
                    .as("%s%n%s", script, ShellProcessFixture.readFile(log))
                    .isZero();
            return ShellProcessFixture.readFile(log);
        } finally {
            process.descendants().forEach(ProcessHandle::destroyForcibly);
            process.destroyForcibly();
        }
    }
}

package io.ringshift.sandbox;

import com.sun.security.auth.module.UnixSystem;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** The current user, and the directories and executables that the environment variables specify. */
record UserEnvironment(Map<String, String> variables) {
    static UserEnvironment current() {
        return new UserEnvironment(System.getenv());
    }

    static boolean isRoot() {
        return new UnixSystem().getUid() == 0;
    }

    /** Returns the path of this JVM's java executable. */
    static String getJavaExecutable() {
        return Path.of(System.getProperty("java.home"), "bin", "java").toString();
    }

    Optional<String> get(String name) {
        return Optional.ofNullable(variables.get(name)).filter(value -> !value.isBlank());
    }

    /** Returns the cache directory, which contains only reproducible data: installs and template data directories. */
    Path getCacheDirectory() {
        return getDirectoryVariable("XDG_CACHE_HOME")
                .orElseGet(() -> getHomeDirectory().resolve(".cache"))
                .resolve("ringshift");
    }

    Path getStateDirectory() {
        return getDirectoryVariable("RINGSHIFT_HOME")
                .orElseGet(() -> getDirectoryVariable("XDG_STATE_HOME")
                        .orElseGet(() -> getHomeDirectory().resolve(".local/state"))
                        .resolve("ringshift"));
    }

    /** The executables of that name on the PATH, then in the other directories. */
    List<Path> findExecutables(String name, String... otherDirectories) {
        return Stream.concat(Stream.of(get("PATH").orElse("").split(File.pathSeparator)), Stream.of(otherDirectories))
                .filter(directory -> !directory.isEmpty())
                .map(directory -> Path.of(directory, name).toAbsolutePath())
                .filter(file -> Files.isRegularFile(file) && Files.isExecutable(file))
                .toList();
    }

    Path getHomeDirectory() {
        return getDirectoryVariable("HOME").orElseGet(() -> Path.of(System.getProperty("user.home")));
    }

    private Optional<Path> getDirectoryVariable(String variable) {
        return get(variable).map(value -> Path.of(value).toAbsolutePath());
    }
}

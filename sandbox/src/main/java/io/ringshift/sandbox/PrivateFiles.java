package io.ringshift.sandbox;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Comparator;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;
import java.util.stream.Stream;

/** File operations with owner-only permissions and inter-process locking. */
final class PrivateFiles {
    // A file lock is held by the whole JVM, so its threads must synchronize on a monitor before they request it.
    private static final ConcurrentMap<Path, Object> MONITORS = new ConcurrentHashMap<>();

    private PrivateFiles() {}

    static Path createPrivateDirectories(Path directory) throws IOException {
        return Files.isDirectory(directory)
                ? directory
                : Files.createDirectories(
                        directory, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    }

    /** Atomically replaces {@code file} with a file of mode 600 that contains {@code text}. */
    static Path writePrivate(Path file, String text) throws IOException {
        Path temporaryFile = Files.createTempFile(file.getParent(), "draft", null);
        return Files.move(Files.writeString(temporaryFile, text), file, StandardCopyOption.ATOMIC_MOVE);
    }

    /** Runs {@code work} under an exclusive lock on {@code target}, across threads and processes. */
    static <T> T runWithLock(Path target, Callable<T> work) throws Exception {
        Path lock =
                createPrivateDirectories(requireNonNull(target.getParent())).resolve(target.getFileName() + ".lock");
        synchronized (MONITORS.computeIfAbsent(lock, unused -> new Object())) {
            try (FileChannel channel = FileChannel.open(lock, CREATE, WRITE)) {
                channel.lock();
                return work.call();
            }
        }
    }

    static void copyTree(Path from, Path to) throws IOException {
        try (Stream<Path> files = Files.walk(from)) {
            for (Path file : files.toList()) {
                Files.copy(file, to.resolve(from.relativize(file)));
            }
        }
    }

    static void deleteTree(Path root) throws IOException {
        if (Files.notExists(root)) {
            return;
        }
        try (Stream<Path> files = Files.walk(root)) {
            for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(file);
            }
        }
    }
}

package io.ringshift.sandbox;

import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import java.util.UUID;

/**
 * The state file through which later commands find a sandbox.
 *
 * @param token also appears in the daemon's command line, which distinguishes the daemon from a later process with the
 *     same pid
 */
record SandboxState(long pid, UUID token, String zooKeeper, List<String> serverUrls) {
    private static final String FORMAT = "1";

    static Optional<SandboxState> read(Path file) throws IOException {
        try {
            Properties values = new Properties();
            values.load(new StringReader(Files.readString(file)));
            String format = requireProperty(values, "format");
            if (!format.equals(FORMAT)) {
                throw new SandboxException(
                        file + " is from another version of ringshift; delete it, which also stops that sandbox");
            }
            return Optional.of(new SandboxState(
                    Long.parseLong(requireProperty(values, "pid")),
                    UUID.fromString(requireProperty(values, "token")),
                    requireProperty(values, "zookeeper"),
                    List.of(requireProperty(values, "servers").split(","))));
        } catch (NoSuchFileException | IllegalArgumentException missingOrCorrupt) {
            // The daemon exits once the file no longer contains its token, so a corrupt file is equivalent to a missing
            // one.
            return Optional.empty();
        }
    }

    private static String requireProperty(Properties values, String key) {
        return Optional.ofNullable(values.getProperty(key)).orElseThrow(() -> new IllegalArgumentException(key));
    }

    void write(Path file) throws IOException {
        PrivateFiles.writePrivate(
                file,
                "format=%s\npid=%s\ntoken=%s\nzookeeper=%s\nservers=%s\n"
                        .formatted(FORMAT, pid, token, zooKeeper, String.join(",", serverUrls)));
    }

    /** The process that hosts the servers, if it still runs. */
    Optional<ProcessHandle> findDaemonProcess() {
        return ProcessHandle.of(pid)
                .filter(process -> process.info().commandLine().orElse("").contains(token.toString()));
    }
}

package io.ringshift.sandbox;

import static io.ringshift.sandbox.SandboxException.callUnchecked;
import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.io.OutputStream;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * A private temporary directory, and at most one process at a time that runs in it. Neither outlives this JVM, however
 * it exits: a watchdog process reads a pipe that only this JVM holds open, and on end of file kills the process and
 * deletes the directory.
 */
final class TempProcessDirectory implements AutoCloseable {
    private static final String WATCHDOG_SCRIPT = """
            trap '' HUP INT QUIT TERM
            pid=
            while read -r line; do pid=$line; done
            [ -z "$pid" ] || kill -9 "$pid"
            rm -rf "$1" || { sleep 1; rm -rf "$1"; }
            """;

    // Delays exec until the watchdog has the pid, so that the process can never be orphaned.
    private static final String START_GATE_SCRIPT = "read -r go && exec \"$@\"";

    private final Path directory;
    private final Process watchdog;
    private long watchedPid;
    private volatile @Nullable Process lastProcess;

    TempProcessDirectory(String purpose) throws IOException {
        directory = Files.createTempDirectory("ringshift-" + purpose + "-").toAbsolutePath();
        watchdog = new ProcessBuilder(
                        wrapWithSetsid(List.of("/bin/sh", "-c", WATCHDOG_SCRIPT, "watchdog", directory.toString())))
                .redirectOutput(Redirect.DISCARD)
                .redirectError(Redirect.DISCARD)
                .start();
    }

    /**
     * Prefixes {@code command} with setsid, if available, so that it receives no signals sent to this JVM's process
     * group.
     */
    static List<String> wrapWithSetsid(List<String> command) {
        List<String> result = new ArrayList<>(command);
        UserEnvironment.current().findExecutables("setsid", "/usr/bin").stream()
                .findFirst()
                .ifPresent(setsid -> result.add(0, setsid.toString()));
        return result;
    }

    /** Builds an object that owns a temporary directory. */
    interface Initializer<T> {
        T initialize(TempProcessDirectory directory) throws Exception;
    }

    /** Passes a new directory to {@code initializer}. If that fails, kills its process and removes the directory. */
    static <T> T create(String purpose, Initializer<T> initializer) throws Exception {
        TempProcessDirectory directory = new TempProcessDirectory(purpose);
        try {
            return initializer.initialize(directory);
        } catch (Exception e) {
            directory.close();
            throw e;
        }
    }

    Path resolve(String name) {
        return directory.resolve(name);
    }

    /** Starts the command under the watchdog, with its output appended to the log. */
    synchronized Process launch(List<String> command, Path log) throws IOException {
        List<String> gated = new ArrayList<>(List.of("/bin/sh", "-c", START_GATE_SCRIPT, "gate"));
        gated.addAll(command);
        Process process = new ProcessBuilder(gated)
                .directory(directory.toFile())
                .redirectErrorStream(true)
                .redirectOutput(Redirect.appendTo(log.toFile()))
                .start();
        lastProcess = process;
        try (OutputStream gate = process.getOutputStream()) {
            watchedPid = process.pid();
            sendToWatchdog(Long.toString(watchedPid));
            gate.write('\n');
        }
        Thread waiter = new Thread(
                () -> {
                    awaitExit(process);
                    unwatchProcess(process.pid());
                },
                "watch-" + process.pid());
        waiter.setDaemon(true);
        waiter.start();
        return process;
    }

    /**
     * Empties {@code log}, launches {@code command}, and waits until it has logged {@code readyMessage}.
     *
     * @return false if the process has exited first
     * @throws TimeoutException after {@code timeout}, once the process has been killed
     */
    boolean launchServer(List<String> command, Path log, String readyMessage, Duration timeout)
            throws IOException, InterruptedException, TimeoutException {
        Process server = launch(command, Files.writeString(log, ""));
        long deadline = System.nanoTime() + timeout.toNanos();
        while (!MysqldBinary.readLog(log).contains(readyMessage)) {
            if (server.waitFor(25, TimeUnit.MILLISECONDS)) {
                return false;
            }
            if (System.nanoTime() - deadline > 0) {
                killProcess();
                throw new TimeoutException(MysqldBinary.readLog(log).strip());
            }
        }
        return true;
    }

    /** Returns the last launched process, if it is still running. */
    Optional<Process> findProcess() {
        return Optional.ofNullable(lastProcess).filter(Process::isAlive);
    }

    void killProcess() {
        findProcess().ifPresent(process -> awaitExit(process.destroyForcibly()));
    }

    /**
     * Waits through interrupts, so that an interrupted thread still cleans up. Process.onExit would too, but it needs a
     * free thread of the common pool, which on two cores may have only one.
     */
    static int awaitExit(Process process) {
        try {
            return process.waitFor();
        } catch (InterruptedException e) {
            int status = awaitExit(process);
            Thread.currentThread().interrupt();
            return status;
        }
    }

    /**
     * Stops watching {@code pid}: after its exit, the pid may be reused by an unrelated process, which the watchdog
     * must not kill.
     */
    private synchronized void unwatchProcess(long pid) {
        if (watchedPid == pid) {
            watchedPid = 0;
            callUnchecked("write to the watchdog of " + directory, () -> sendToWatchdog(""));
        }
    }

    private Process sendToWatchdog(String pid) throws IOException {
        watchdog.getOutputStream().write((pid + "\n").getBytes(US_ASCII));
        watchdog.getOutputStream().flush();
        return watchdog;
    }

    @Override
    public synchronized void close() {
        if (watchedPid != 0 && ProcessHandle.of(watchedPid).isEmpty()) {
            unwatchProcess(watchedPid);
        }
        watchedPid = 0;
        callUnchecked("remove " + directory, () -> {
            watchdog.getOutputStream().close();
            return awaitExit(watchdog);
        });
    }
}

package io.ringshift.sandbox;

import static io.ringshift.sandbox.SandboxException.callUnchecked;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/**
 * Local ZooKeeper and MySQL servers for experiments, which outlive the command that starts them. A user has at most one
 * sandbox.
 */
public final class Sandbox {
    public static final int MAX_SERVERS = 16;

    private static final String STATE = "state.properties";
    private static final String PASSWORD = "password";

    private final Path directory;
    private final SandboxState state;

    private Sandbox(Path directory, SandboxState state) {
        this.directory = directory;
        this.state = state;
    }

    /** Starts a sandbox, or returns the running one if that has at least this many MySQL servers. */
    public static Sandbox up(int serverCount) {
        return up(UserEnvironment.current(), serverCount);
    }

    static Sandbox up(UserEnvironment environment, int serverCount) {
        if (serverCount < 1 || serverCount > MAX_SERVERS) {
            throw new SandboxException("invalid server count " + serverCount + ": expected 1 to " + MAX_SERVERS);
        }
        Path directory = getDirectory(environment);
        Sandbox sandbox = callUnchecked(
                "start a sandbox in " + directory,
                () -> PrivateFiles.runWithLock(directory, () -> {
                    Optional<Sandbox> running = findRunning(environment);
                    return running.isPresent() ? running.get() : start(environment, serverCount);
                }));
        if (sandbox.getServerUrls().size() < serverCount) {
            throw new SandboxException("the running sandbox has "
                    + sandbox.getServerUrls().size() + " of the " + serverCount
                    + " requested servers; use it unchanged, or first delete it and its data" + " with `sandbox down`");
        }
        return sandbox;
    }

    private static Sandbox start(UserEnvironment environment, int serverCount) throws IOException {
        // Install in this process, where the user sees the progress; the daemon then finds the completed install.
        new MysqlFinder(environment).find();
        Path directory = PrivateFiles.createPrivateDirectories(getDirectory(environment));
        return new Sandbox(
                directory,
                SandboxDaemon.launch(environment, serverCount, directory.resolve(STATE), directory.resolve(PASSWORD)));
    }

    /** The user's sandbox, unless there is none or its process has ended, as after a reboot. */
    public static Optional<Sandbox> findRunning() {
        return findRunning(UserEnvironment.current());
    }

    static Optional<Sandbox> findRunning(UserEnvironment environment) {
        Path directory = getDirectory(environment);
        return callUnchecked(
                        "read the sandbox's state in " + directory, () -> SandboxState.read(directory.resolve(STATE)))
                .filter(state -> state.findDaemonProcess().isPresent())
                .map(state -> new Sandbox(directory, state));
    }

    private static Path getDirectory(UserEnvironment environment) {
        return environment.getStateDirectory().resolve("sandbox");
    }

    /** ZooKeeper's connect string. */
    public String getZooKeeperConnectString() {
        return state.zooKeeper();
    }

    /** One {@code mysql://admin@127.0.0.1:PORT/} per server; append a database's name to use it. */
    public List<String> getServerUrls() {
        return state.serverUrls();
    }

    /** A file of mode 600 that holds the servers' password and nothing else. */
    public Path getPasswordFile() {
        return directory.resolve(PASSWORD);
    }

    /** Stops the servers and deletes their data. Does nothing to a sandbox that has been started since. */
    public void down() {
        callUnchecked(
                "stop the sandbox",
                () -> PrivateFiles.runWithLock(directory, () -> {
                    state.findDaemonProcess().ifPresent(ProcessHandle::destroy);
                    if (!awaitDaemonExit()) {
                        state.findDaemonProcess().ifPresent(ProcessHandle::destroyForcibly);
                        awaitDaemonExit();
                    }
                    if (SandboxState.read(directory.resolve(STATE)).equals(Optional.of(state))) {
                        PrivateFiles.deleteTree(directory);
                    }
                    return this;
                }));
    }

    // ProcessHandle.onExit never completes for a zombie, and an orphan remains a zombie in a container without an init
    // process.
    private boolean awaitDaemonExit() throws InterruptedException {
        for (int pollCount = 0; pollCount < 400 && state.findDaemonProcess().isPresent(); pollCount++) {
            Thread.sleep(25);
        }
        return state.findDaemonProcess().isEmpty();
    }

    /** Returns the directory in which installs and other reproducible data are cached. */
    public static Path getCacheDirectory() {
        return UserEnvironment.current().getCacheDirectory();
    }
}

package io.ringshift.sandbox;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;

/** Controls the lifecycle of one server, whose data persists across restarts. */
interface MysqlProcess {
    Duration TIMEOUT = Duration.ofMinutes(3);

    /** Blocks until the server accepts connections. Returns false if {@code port} is in use. */
    boolean start(int port) throws Exception;

    void stop();

    void kill();

    /** Sends the server a signal, such as {@code STOP}. */
    void sendSignal(String signal);

    /** Terminates the server permanently. */
    void remove();

    /**
     * Runs a script through the mysql client.
     *
     * @param localClient the command line of a client on this machine, if one is needed
     */
    void runScript(Path script, Supplier<List<String>> localClient) throws Exception;
}

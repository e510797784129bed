package io.ringshift.sandbox.crash;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;

/** Records the durable writes of one run of a command, and disconnects the command at a given step. */
final class StepCounter {
    private final List<String> steps = new ArrayList<>();
    private final List<Connection> connections = new ArrayList<>();
    private Predicate<List<String>> killCondition = completedSteps -> false;
    private boolean killed;

    /** A relayed connection. */
    interface Connection {
        /** Stops forwarding in both directions, without blocking. */
        void disconnect();

        /** Whether the server has finished every write that it received before {@link #disconnect}. */
        boolean isDrained();
    }

    synchronized void restart(Predicate<List<String>> killCondition) {
        this.killCondition = killCondition;
        steps.clear();
        if (killed) {
            connections.clear();
        }
        killed = false;
    }

    /** Returns false if the command has been killed, and so may not connect. */
    synchronized boolean register(Connection connection) {
        return !isKilled() && connections.add(connection);
    }

    /** Called before the step's reply is forwarded, so that the command cannot act on the last one. */
    synchronized void recordStep(String description) {
        if (!isKilled()) {
            steps.add(description);
            killed = killCondition.test(steps);
            if (killed) {
                connections.forEach(Connection::disconnect);
            }
        }
    }

    synchronized boolean isKilled() {
        return killed;
    }

    synchronized boolean isDrained() {
        return connections.stream().allMatch(Connection::isDrained);
    }

    synchronized List<String> getSteps() {
        return List.copyOf(steps);
    }
}

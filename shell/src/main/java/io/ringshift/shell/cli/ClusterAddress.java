package io.ringshift.shell.cli;

import io.ringshift.cluster.CredentialsProvider;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.ZooKeeperAccess;
import io.ringshift.sandbox.Sandbox;
import java.io.IOException;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The ZooKeeper address and cluster name that a command operates on. There is no default address, so that no command
 * reaches a cluster by accident.
 */
record ClusterAddress(
        String zooKeeper, String cluster, @Nullable Sandbox sandbox) {
    static Optional<ClusterAddress> find(Arguments arguments, Map<String, String> environment, boolean interactive) {
        String cluster = arguments
                .find(GlobalOptions.CLUSTER)
                .or(() -> findVariable(environment, "RINGSHIFT_CLUSTER"))
                .orElse("default");
        Optional<String> address = arguments.find(GlobalOptions.ZK).or(() -> findVariable(environment, "RINGSHIFT_ZK"));
        if (arguments.has(GlobalOptions.SANDBOX) || (interactive && address.isEmpty())) {
            return Sandbox.findRunning()
                    .map(sandbox -> new ClusterAddress(sandbox.getZooKeeperConnectString(), cluster, sandbox));
        }
        return address.map(zooKeeper -> new ClusterAddress(zooKeeper, cluster, null));
    }

    static RingshiftException createMissingAddressError(Arguments arguments, boolean interactive) {
        if (arguments.has(GlobalOptions.SANDBOX)) {
            return RingshiftException.refused(
                    ErrorCode.SANDBOX_ERROR, "No sandbox is running. Start one with 'sandbox up'.");
        }
        return RingshiftException.usage(
                ErrorCode.CONFLICTING_OPTIONS,
                "No ZooKeeper address is configured. Pass --zk HOST:PORT or set RINGSHIFT_ZK."
                        + " For a local test cluster, run 'sandbox up'" + (interactive ? "." : " and pass --sandbox."));
    }

    private static Optional<String> findVariable(Map<String, String> environment, String name) {
        return Optional.ofNullable(environment.get(name)).map(String::strip).filter(value -> !value.isEmpty());
    }

    /** Returns the label shown in the prompt. */
    String formatLabel() {
        return (sandbox != null ? "sandbox" : zooKeeper) + "/" + cluster;
    }

    /** The sandbox is never sent the login that is meant for a real ZooKeeper. */
    ZooKeeperAccess getZooKeeperAccess(Map<String, String> environment) {
        return sandbox == null ? ZooKeeperAccess.of(environment) : ZooKeeperAccess.ANONYMOUS;
    }

    CredentialsProvider loadPasswords(Map<String, String> environment) {
        Map<String, String> variables = new HashMap<>(environment);
        if (sandbox != null
                && findVariable(environment, CredentialsProvider.DEFAULT_VARIABLE)
                        .isEmpty()) {
            try {
                variables.put(CredentialsProvider.DEFAULT_VARIABLE, Files.readString(sandbox.getPasswordFile()));
            } catch (IOException e) {
                throw RingshiftException.failed(
                        ErrorCode.SANDBOX_ERROR,
                        "Cannot read " + sandbox.getPasswordFile() + ". Run 'sandbox down' and 'sandbox up'.",
                        e);
            }
        }
        return new CredentialsProvider(variables);
    }
}

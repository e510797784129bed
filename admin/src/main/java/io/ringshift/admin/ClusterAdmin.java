package io.ringshift.admin;

import io.ringshift.ring.AuditTrail;
import io.ringshift.ring.ClientRegistry;
import io.ringshift.ring.ClientStatus;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.StatementReports;
import io.ringshift.ring.ZooKeeperAccess;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Creates a cluster in ZooKeeper, audits the operations on it, and dismisses its statement reports. */
public record ClusterAdmin(RingStore store) {
    /** The result of {@link #dismissReports}. The reports of {@code clientsWithUnstoredReports} remain until those are restarted. */
    public record Dismissal(int dismissedCount, List<ClientStatus> clientsWithUnstoredReports) {}

    /** Returns false if the cluster already exists. See {@link #requireAccessControl} for {@code allowOpen}. */
    public boolean init(boolean allowOpen) {
        requireAccessControl(allowOpen);
        return store.init();
    }

    /** Unless {@code allowOpen} is set, rejects the creation of a cluster that anyone on the network could change. */
    public void requireAccessControl(boolean allowOpen) {
        if (store.access().login() == null
                && !ZooKeeperAccess.isLoopback(store.address())
                && !allowOpen
                && !store.exists()) {
            throw RingshiftException.refused(
                    ErrorCode.CONFIRMATION_REQUIRED,
                    "Without a ZooKeeper login, anyone who can reach " + store.address()
                            + " could change the shards' URLs and so obtain the MySQL passwords. Set RINGSHIFT_ZK_LOGIN_FILE"
                            + " (see docs/security.md), or add --open if that network is trusted.");
        }
    }

    /**
     * Runs {@code operation}, and records it in the audit trail as {@code command}, which must contain no secret.
     *
     * @param classifier returns the outcome to record for a failure
     * @param notices receives a failure to record the outcome, which does not affect the operation's result
     */
    public void runAudited(
            String user,
            String command,
            Runnable operation,
            Function<RuntimeException, RingshiftException.Kind> classifier,
            Consumer<String> notices) {
        AuditTrail trail = new AuditTrail(store);
        // A mistyped cluster name must not create a znode.
        AuditTrail.PendingEntry entry = store.exists()
                ? trail.begin(user, command)
                : outcome -> {
                    if (store.exists()) {
                        trail.begin(user, command).end(outcome);
                    }
                };
        String outcome = "failed";
        try {
            operation.run();
            outcome = "done";
        } catch (RuntimeException e) {
            outcome = classifier.apply(e).name().toLowerCase(Locale.ROOT);
            throw e;
        } finally {
            endEntry(entry, outcome, notices);
        }
    }

    private static void endEntry(AuditTrail.PendingEntry entry, String outcome, Consumer<String> notices) {
        boolean interrupted = Thread.interrupted();
        try {
            entry.end(outcome);
        } catch (RingshiftException e) {
            notices.accept("Cannot record the command's outcome in the audit trail. " + e.getMessage());
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** Returns the last {@code count} entries. Throws if there are none because the cluster does not exist. */
    public List<AuditTrail.Entry> readAuditTrail(int count) {
        List<AuditTrail.Entry> entries = new AuditTrail(store).readLastEntries(count);
        if (entries.isEmpty()) {
            store.read();
        }
        return entries;
    }

    /**
     * Dismisses the statement report or warning {@code id}, or all of them if {@code id} is null.
     *
     * @param confirmation receives the selected reports, if there are any, and throws to abort
     */
    public Dismissal dismissReports(@Nullable String id, Consumer<List<StatementReports.Entry>> confirmation) {
        store.read();
        StatementReports reports = new StatementReports(store);
        StatementReports.Listing stored = reports.readStored();
        List<StatementReports.Entry> selected = Stream.concat(stored.entries().stream(), stored.warnings().stream())
                .filter(entry -> id == null || id.equals(entry.getId()))
                .toList();
        if (!selected.isEmpty()) {
            confirmation.accept(selected);
        }
        // By ID, so that a report which arrived after the confirmation stays.
        reports.dismissReports(
                selected.stream().map(StatementReports.Entry::getId).toList(), id == null && stored.truncated());
        return new Dismissal(
                selected.size(),
                new ClientRegistry(store)
                        .readAll().stream()
                                .filter(client -> !client.reportsStored()
                                        && !client.reports().isEmpty())
                                .toList());
    }
}

package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;

/**
 * The statements that clients have run and that a split would break, kept until an operator dismisses them.
 * Warnings of slow statements are kept beside them, and block nothing.
 *
 * <p>They are the data of the node {@code clients}. Applications may write that node on every secured cluster, and
 * releases that predate this format never read it.
 */
public final class StatementReports {
    /** With two texts of 500 characters each, and 6 bytes for an escaped character, this stays below 1 MiB. */
    public static final int MAX_REPORTS = 100;

    public static final int MAX_WARNINGS = 50;

    private static final String NODE = "clients";
    private static final int FORMAT = 1;
    private static final int ID_LENGTH = 8;

    private final RingStore store;

    /** A report, and the {@code process} of the first client that ran its statement. */
    public record Entry(ClientStatus.Report report, String process) {
        private VersionedJson toDocument() {
            return report.toDocument().put("process", process);
        }

        private static Entry from(VersionedJson entry) {
            return new Entry(ClientStatus.Report.from(entry), entry.getString("process"));
        }

        public String getId() {
            return Hashing.sha256()
                    .hashString(report.statement() + "\n" + report.reason(), UTF_8)
                    .toString()
                    .substring(0, ID_LENGTH);
        }
    }

    /** The reports, oldest first. It is {@code truncated} if one was dropped because {@link #MAX_REPORTS} were stored */
    public record Listing(List<Entry> entries, boolean truncated, List<Entry> warnings) {
        private static final Listing EMPTY = new Listing(List.of(), false, List.of());

        /** Whether it has no report. Warnings do not count. */
        public boolean isEmpty() {
            return entries.isEmpty() && !truncated;
        }

        private Listing withReports(String process, Collection<ClientStatus.Report> reports, int maxSize) {
            List<Entry> merged = merge(entries, process, reports);
            return new Listing(merged.stream().limit(maxSize).toList(), truncated || merged.size() > maxSize, warnings);
        }

        private static List<Entry> merge(List<Entry> stored, String process, Collection<ClientStatus.Report> reports) {
            List<Entry> merged = new ArrayList<>(stored);
            for (ClientStatus.Report report : reports) {
                if (merged.stream().noneMatch(entry -> entry.report().equals(report))) {
                    merged.add(new Entry(report, process));
                }
            }
            return merged;
        }
    }

    public StatementReports(RingStore store) {
        this.store = store;
    }

    public Listing readStored() {
        return parseNode(store.readText(store.path(NODE)));
    }

    /** The stored reports, and those that {@code clients} have not stored, as a driver of release 0.1.0 never does. */
    public Listing readAll(List<ClientStatus> clients) {
        Listing listing = readStored();
        for (ClientStatus client : clients) {
            if (!client.reportsStored()) {
                listing = listing.withReports(client.process(), client.reports(), Integer.MAX_VALUE);
            }
        }
        return listing;
    }

    public void addReports(String process, Collection<ClientStatus.Report> reports) {
        updateNode(listing -> listing.withReports(process, reports, MAX_REPORTS));
    }

    /** Stores warnings, up to {@link #MAX_WARNINGS}. Further ones are dropped. */
    public void addWarnings(String process, Collection<ClientStatus.Report> warnings) {
        updateNode(listing -> new Listing(
                listing.entries(),
                listing.truncated(),
                Listing.merge(listing.warnings(), process, warnings).stream()
                        .limit(MAX_WARNINGS)
                        .toList()));
    }

    /** Deletes the reports and warnings with these ids. With {@code clearTruncated}, also forgets that reports were dropped. */
    public void dismissReports(Collection<String> ids, boolean clearTruncated) {
        updateNode(listing -> new Listing(
                removeEntries(listing.entries(), ids),
                listing.truncated() && !clearTruncated,
                removeEntries(listing.warnings(), ids)));
    }

    private static List<Entry> removeEntries(List<Entry> entries, Collection<String> ids) {
        return entries.stream().filter(entry -> !ids.contains(entry.getId())).toList();
    }

    private void updateNode(UnaryOperator<Listing> change) {
        store.updateText(store.path(NODE), text -> {
            Listing stored = parseNode(text);
            Listing next = change.apply(stored);
            return next.equals(stored) ? text : Optional.of(toJson(next));
        });
    }

    private static Listing parseNode(Optional<String> text) {
        return text.filter(json -> !json.isEmpty())
                .map(StatementReports::fromJson)
                .orElse(Listing.EMPTY);
    }

    private static String toJson(Listing listing) {
        return VersionedJson.ofFormat(FORMAT)
                .putList("reports", listing.entries(), Entry::toDocument)
                .put("truncated", listing.truncated())
                .putUnlessEmpty(
                        "warnings",
                        listing.warnings().stream().map(Entry::toDocument).toList())
                .toJson();
    }

    private static Listing fromJson(String json) {
        return VersionedJson.read(
                "The list of reported statements",
                json,
                FORMAT,
                document -> new Listing(
                        document.getList("reports", Entry::from),
                        document.getBoolean("truncated"),
                        document.getOptionalList("warnings", Entry::from)));
    }
}

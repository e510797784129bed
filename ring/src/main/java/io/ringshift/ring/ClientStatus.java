package io.ringshift.ring;

import com.google.common.base.Ascii;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The status that a running client publishes.
 *
 * @param process the host and process id, for display
 * @param seenEpoch the newest epoch that the client has received
 * @param acknowledgedEpoch the newest epoch with which none of its older transactions conflicts
 * @param probedEpoch the epoch at which it last tried to connect to a job's target shards
 * @param probeError why it could not connect to one
 * @param reports the statements that it passed through and that would be unsupported after a split
 * @param abandonedLocks the named locks of connections that it has closed or lost, whose statements may still be running on
 *     a server
 * @param shadow the results of its latest shadow reads
 * @param reportsStored whether it has stored all its reports in {@link StatementReports}, where they can be dismissed
 */
public record ClientStatus(
        String id,
        String process,
        long seenEpoch,
        long acknowledgedEpoch,
        long probedEpoch,
        @Nullable String probeError,
        List<Report> reports,
        List<String> abandonedLocks,
        @Nullable ShadowReadStats shadow,
        boolean reportsStored) {
    private static final int FORMAT = 1;

    /** A normalized statement, without its literals, and the reason why it is unsupported or slow. */
    public record Report(String statement, String reason) {
        private static final int MAX_LENGTH = 500;

        public Report {
            statement = Ascii.truncate(statement, MAX_LENGTH, "...");
            reason = Ascii.truncate(reason, MAX_LENGTH, "...");
        }

        VersionedJson toDocument() {
            return new VersionedJson().put("statement", statement).put("reason", reason);
        }

        static Report from(VersionedJson report) {
            return new Report(report.getString("statement"), report.getString("reason"));
        }
    }

    public ClientStatus {
        reports = List.copyOf(reports);
        abandonedLocks = List.copyOf(abandonedLocks);
    }

    String toJson() {
        return VersionedJson.ofFormat(FORMAT)
                .put("id", id)
                .put("process", process)
                .put("seen", seenEpoch)
                .put("acknowledged", acknowledgedEpoch)
                .put("probed", probedEpoch)
                .put("problem", probeError)
                .putList("reports", reports, Report::toDocument)
                .put("reportsStored", reportsStored ? true : null)
                .put("abandoned", abandonedLocks)
                .putObject("shadow", shadow, ShadowReadStats::toDocument)
                .toJson();
    }

    static ClientStatus fromJson(String json) {
        return VersionedJson.read(
                "A client's status",
                json,
                FORMAT,
                status -> new ClientStatus(
                        status.getString("id"),
                        status.getString("process"),
                        status.getLong("seen"),
                        status.getLong("acknowledged"),
                        status.getLong("probed"),
                        status.getOptionalString("problem"),
                        status.getList("reports", Report::from),
                        status.getStringList("abandoned"),
                        status.getOptionalObject("shadow", ShadowReadStats::from),
                        status.has("reportsStored") && status.getBoolean("reportsStored")));
    }
}

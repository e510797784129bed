package io.ringshift.cluster.validation;

import io.ringshift.cluster.ErrorCodes;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.util.List;
import java.util.function.Supplier;

/** Something about a table or server that an operator must change or should know. */
public record ValidationIssue(Severity severity, String problem, String remedy) {
    /** The operation that an issue blocks. */
    public enum Severity {
        /** The table cannot be registered, and so not moved. */
        BLOCKS_ADD,
        /** The table can be registered, but no slot can move. */
        BLOCKS_MOVE,
        INFORMATION
    }

    public static ValidationIssue blocksAdd(String problem, String remedy) {
        return new ValidationIssue(Severity.BLOCKS_ADD, problem, remedy);
    }

    public static ValidationIssue blocksMove(String problem, String remedy) {
        return new ValidationIssue(Severity.BLOCKS_MOVE, problem, remedy);
    }

    /** Returns this issue with the name of {@code shard} as a prefix. */
    public ValidationIssue withShard(Shard shard) {
        return new ValidationIssue(severity, "Shard " + shard.name() + ": " + problem, remedy);
    }

    public static List<ValidationIssue> withShard(List<ValidationIssue> findings, Shard shard) {
        return findings.stream().map(finding -> finding.withShard(shard)).toList();
    }

    /** Throws one exception of kind REFUSED that lists all {@code findings}, unless there are none. */
    public static void throwIfAny(String headline, List<ValidationIssue> findings) {
        throwIfAny(ErrorCode.PREFLIGHT_FAILED, headline, findings);
    }

    /** Like {@link #throwIfAny(String, List)}, with {@code code} instead of {@code PREFLIGHT_FAILED}. */
    public static void throwIfAny(ErrorCode code, String headline, List<ValidationIssue> findings) {
        List<String> lines =
                findings.stream().map(ValidationIssue::toString).distinct().toList();
        if (!lines.isEmpty()) {
            String separator = lines.size() == 1 ? " " : "\n- ";
            throw RingshiftException.refused(code, headline + separator + String.join(separator, lines));
        }
    }

    /** Runs the read-only {@code action}, and converts a server error to an exception of kind REFUSED. */
    public static <T> T callRejectingOnError(Supplier<T> action) {
        try {
            return action.get();
        } catch (MysqlException e) {
            throw new RingshiftException(RingshiftException.Kind.REFUSED, ErrorCodes.of(e), e.getMessage(), e);
        }
    }

    @Override
    public String toString() {
        return (problem + " " + remedy).strip();
    }
}

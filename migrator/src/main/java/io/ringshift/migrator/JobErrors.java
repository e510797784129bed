package io.ringshift.migrator;

import io.ringshift.cluster.ErrorCodes;
import io.ringshift.connectors.mysql.binlog.UnrecoverableBinlogException;
import io.ringshift.mysql.MysqlException;
import io.ringshift.replication.job.InterruptibleIo;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;

/** Translates the failures that stop a job of any kind into errors for the operator. */
public final class JobErrors {
    private JobErrors() {}

    /** {@code binlogRemedy} replaces {@code resumeHint} if the binlog cannot be applied. */
    public static RuntimeException translate(RuntimeException error, String resumeHint, String binlogRemedy) {
        if (InterruptibleIo.isInterrupt(error)) {
            return new RingshiftException(
                            RingshiftException.Kind.INTERRUPTED, ErrorCode.INTERRUPTED, "Interrupted.", error)
                    .withResumeHint(resumeHint);
        }
        if (error instanceof UnrecoverableBinlogException) {
            return RingshiftException.failed(ErrorCode.BINLOG_UNRECOVERABLE, error.getMessage() + " " + binlogRemedy);
        }
        if (error instanceof MysqlException
                || (error instanceof RingshiftException known
                        && known.kind() == RingshiftException.Kind.FAILED
                        && !known.hasResumeHint())) {
            return RingshiftException.failed(ErrorCodes.of(error), String.valueOf(error.getMessage()), error)
                    .withResumeHint(resumeHint);
        }
        return error;
    }
}

package io.ringshift.verify;

import java.util.List;
import java.util.stream.Stream;

/**
 * The result of a verification.
 *
 * @param differences the first rows found to differ; verification stops at {@link RowDifference#MAX_REPORTED}
 * @param rowsRepaired the number of rows copied again from their owner, if repair was requested
 */
public record VerificationResult(long rowsChecked, List<RowDifference> differences, long rowsRepaired) {
    public static final VerificationResult EMPTY = new VerificationResult(0, List.of(), 0);

    public VerificationResult {
        differences = List.copyOf(differences);
    }

    public static VerificationResult ofRepairs(long rowsRepaired) {
        return new VerificationResult(0, List.of(), rowsRepaired);
    }

    public VerificationResult plus(VerificationResult other) {
        return new VerificationResult(
                rowsChecked + other.rowsChecked,
                Stream.concat(differences.stream(), other.differences.stream())
                        .limit(RowDifference.MAX_REPORTED)
                        .toList(),
                rowsRepaired + other.rowsRepaired);
    }

    public boolean isSuccessful() {
        return differences.isEmpty();
    }
}

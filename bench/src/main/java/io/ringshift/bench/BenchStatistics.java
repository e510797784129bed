package io.ringshift.bench;

import com.google.common.collect.Streams;
import com.google.common.math.Quantiles;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;

/** Computes and formats statistics for benchmark reports. */
final class BenchStatistics {
    private BenchStatistics() {}

    static double computeMedian(Collection<Double> values) {
        return Quantiles.median().compute(values);
    }

    /** Formats {@code values} as "median (minimum, maximum)". */
    static String formatMedianAndRange(String format, Collection<Double> values) {
        return String.format(
                Locale.ROOT,
                format + " (" + format + ", " + format + ")",
                computeMedian(values),
                Collections.min(values),
                Collections.max(values));
    }

    /** The median, and in brackets the lower and the upper quartile. */
    static String formatQuartiles(String format, Collection<Double> values) {
        Map<Integer, Double> quartileValues =
                Quantiles.quartiles().indexes(1, 2, 3).compute(values);
        return String.format(
                Locale.ROOT,
                format + " (" + format + ", " + format + ")",
                quartileValues.get(2),
                quartileValues.get(1),
                quartileValues.get(3));
    }

    static List<Double> collectByRound(int rounds, IntToDoubleFunction valueForRound) {
        return IntStream.range(0, rounds).mapToDouble(valueForRound).boxed().toList();
    }

    /** Formats the median, minimum and maximum of the per-round ratios. */
    static String formatRatio(String format, List<Double> numerators, List<Double> denominators) {
        return formatMedianAndRange(
                format,
                Streams.zip(
                                numerators.stream(),
                                denominators.stream(),
                                (numerator, denominator) -> numerator / denominator)
                        .toList());
    }

    /**
     * Rotates {@code candidates} by {@code round}, so that each round starts with a different one, to reduce ordering
     * bias.
     */
    static <T> List<T> rotateForRound(List<T> candidates, int round) {
        List<T> order = new ArrayList<>(candidates);
        Collections.rotate(order, -round);
        return order;
    }
}

package io.ringshift.admin.recovery;

import io.ringshift.idgen.IdTag;
import io.ringshift.idgen.IdTags;
import io.ringshift.idgen.IdType;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import org.jspecify.annotations.Nullable;

/** Chooses each ID tag's restart value, so that it issues no ID that it may have issued before. */
final class IdTagRecovery {
    private static final Comparator<IdTag> BY_CEILING =
            Comparator.comparing(IdTag::ceiling, Comparator.nullsFirst(Comparator.naturalOrder()));

    private IdTagRecovery() {}

    /**
     * Returns the tags to store.
     *
     * @param records all tag records of the shards and an export, any number per tag
     * @param nextIds the operator's restart IDs by tag name, which override the ceilings
     */
    static List<IdTag> computeRestartValues(IdTags currentTags, List<IdTag> records, Map<String, Long> nextIds) {
        Map<String, IdTag> tags = new TreeMap<>();
        records.forEach(tag -> tags.merge(tag.name(), tag, BinaryOperator.maxBy(BY_CEILING)));
        records.forEach(tag -> tags.computeIfPresent(tag.name(), (name, merged) -> merged.mergeProgress(tag)));
        for (String name : nextIds.keySet()) {
            if (!tags.containsKey(name)) {
                throw RingshiftException.usage(
                        ErrorCode.ID_TAG_NOT_FOUND,
                        "--next-id names the ID sequence '" + name + "', of which there is no record."
                                + " Check the name, or create the sequence afterwards with 'id create --start'.");
            }
        }
        return tags.values().stream()
                .map(tag -> tag.type().isTimed()
                        ? currentTags.advancePastLeases(tag, nextIds.get(tag.name()))
                        : tag.reservedUpTo(computeLastUsed(tag, nextIds.get(tag.name()))))
                .toList();
    }

    private static long computeLastUsed(IdTag tag, @Nullable Long nextId) {
        IdType type = tag.type();
        Long next = nextId == null ? null : type.getFirstCounterValue(nextId);
        if (next == null && tag.ceiling() == null) {
            throw RingshiftException.refused(
                    ErrorCode.ID_UNSAFE,
                    "No shard has the ID sequence '" + tag.name() + "', and it may have issued any"
                            + " number of IDs since it reached " + type.getHighestId(tag.reserved())
                            + ". Specify its next ID, above every ID"
                            + " that is in use or that a running process holds: --next-id " + tag.name() + "=N");
        }
        if (next != null && (next <= tag.reserved() || next > tag.limit())) {
            throw RingshiftException.refused(
                    ErrorCode.INVALID_ARGUMENT,
                    "The ID sequence '" + tag.name() + "' is known to have reached "
                            + type.getHighestId(tag.reserved()) + ", and its maximum is "
                            + type.getHighestId(tag.limit())
                            + ". Pass --next-id a value in that range.");
        }
        return next == null ? Objects.requireNonNull(tag.ceiling()) : next - 1;
    }
}

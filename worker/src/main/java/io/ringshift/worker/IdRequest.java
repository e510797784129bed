package io.ringshift.worker;

import com.google.common.primitives.Ints;
import io.ringshift.admin.KeyLocation;
import io.ringshift.idgen.DatedNumber;
import io.ringshift.idgen.IdType;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Parsed query parameters of {@code /ids/TAG}. They correspond to the options of {@code id next}. */
record IdRequest(int count, int slot, int business) {
    static final int MAX_COUNT = 10_000;

    static IdRequest parse(Map<String, List<String>> query, IdType type, Topology topology) {
        List<String> allowedNames = switch (type) {
            case SEGMENT, SNOWFLAKE -> List.of("count");
            case SLOTTED -> List.of("count", "key", "table", "slot");
            case DATED -> List.of("count", "key", "table", "slot", "business");
        };
        query.forEach((name, values) -> {
            if (!allowedNames.contains(name)) {
                throw RingshiftException.usage(
                        ErrorCode.INVALID_ARGUMENT,
                        "Unknown parameter '" + name + "' for an ID sequence of type " + type.getLabel()
                                + ". Valid parameters: " + String.join(", ", allowedNames) + ".");
            }
            if (values.size() > 1) {
                throw RingshiftException.usage(
                        ErrorCode.INVALID_ARGUMENT, "Parameter '" + name + "' must be passed only once.");
            }
        });
        return new IdRequest(
                parseIntParameter(query, "count", 1, MAX_COUNT),
                parseSlot(query, type, topology),
                parseIntParameter(query, "business", 0, DatedNumber.MAX_BUSINESS));
    }

    private static int parseSlot(Map<String, List<String>> query, IdType type, Topology topology) {
        String key = getParameter(query, "key");
        String table = getParameter(query, "table");
        if (key == null) {
            if (table != null) {
                throw RingshiftException.usage(
                        ErrorCode.CONFLICTING_OPTIONS,
                        "Parameter 'table' requires 'key': it selects the type of the key.");
            }
            if (type == IdType.SLOTTED && !query.containsKey("slot")) {
                throw RingshiftException.usage(
                        ErrorCode.CONFLICTING_OPTIONS,
                        "Slotted IDs encode a slot. Pass 'key' with the row's shard key, or 'slot'.");
            }
            return parseIntParameter(query, "slot", 0, SlotHash.COUNT - 1);
        }
        if (query.containsKey("slot")) {
            throw RingshiftException.usage(ErrorCode.CONFLICTING_OPTIONS, "Pass 'key' or 'slot', not both.");
        }
        if (key.indexOf('\uFFFD') >= 0) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The key is not UTF-8. Percent-encode text as UTF-8, and write bytes as 0x00ff.");
        }
        return KeyLocation.resolveKeyType(topology, table, key).slotOf(key);
    }

    private static @Nullable String getParameter(Map<String, List<String>> query, String name) {
        List<String> values = query.get(name);
        return values == null ? null : values.get(0);
    }

    /** Returns {@code min} if the parameter {@code name} is absent. */
    private static int parseIntParameter(Map<String, List<String>> query, String name, int min, int max) {
        String text = getParameter(query, name);
        Integer value = text == null ? Integer.valueOf(min) : Ints.tryParse(text);
        if (value == null || value < min || value > max) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "Parameter '" + name + "' must be an integer from " + min + " to " + max + ".");
        }
        return value;
    }
}

package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.Maps;
import com.google.common.hash.Hashing;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A database on a server, and the slots that it owns.
 *
 * @param url {@code mysql://user@host:port/database}, never with a password
 * @param suffix what this shard appends to the name of each registered table; often empty
 * @param passwordEnv the environment variable that holds the operator's password, if not the default one
 * @param passwordFile the file that holds it instead
 * @param storedNames the {@link Topology#storedNames} of the topology that this shard was taken from
 */
public record Shard(
        String name,
        String url,
        int weight,
        String suffix,
        @Nullable String passwordEnv,
        @Nullable String passwordFile,
        SlotSet slots,
        Map<String, String> storedNames) {
    public static final int MAX_WEIGHT = 1_000_000;

    /** The server names an unnamed foreign key or check constraint by its table, one of these, and a number. */
    public static final List<String> GENERATED_NAME_INFIXES = List.of("_ibfk_", "_chk_");

    public static final int MAX_NAME_LENGTH = 64;

    /** Placeholder in {@code storedNames} for a name that must be resolved by querying the shard. */
    private static final String UNRESOLVED_NAME = "/";

    private static final Pattern SUFFIX = Pattern.compile("[A-Za-z0-9_]{0,16}");

    public Shard {
        NameValidator.requireValid("shard", name);
        checkWeight(weight);
        if (!SUFFIX.matcher(suffix).matches()) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "'" + suffix + "' is not a valid table suffix. Use up to 16 letters, digits or '_'.");
        }
    }

    /** A shard that is in no topology yet. */
    public Shard(
            String name,
            String url,
            int weight,
            String suffix,
            @Nullable String passwordEnv,
            @Nullable String passwordFile,
            SlotSet slots) {
        this(name, url, weight, suffix, passwordEnv, passwordFile, slots, Map.of());
    }

    /** A shard with no suffix, the default password source and no slots. */
    public static Shard of(String name, String url, int weight) {
        return new Shard(name, url, weight, "", null, null, SlotSet.NONE);
    }

    static void checkWeight(int weight) {
        if (weight < 0 || weight > MAX_WEIGHT) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The weight must be an integer from 0 to " + MAX_WEIGHT + " (was " + weight + ").");
        }
    }

    /**
     * The name of a registered table in this shard's database.
     *
     * @throws RingshiftException if a pending {@link TableRename} includes the table, until {@link #resolveRename}
     */
    public String getPhysicalName(String table) {
        String storedName = storedNames.getOrDefault(table, table);
        if (storedName.equals(UNRESOLVED_NAME)) {
            throw TableRename.createIncompleteError(table);
        }
        return storedName + suffix;
    }

    /**
     * Returns this shard's name for a constraint or trigger that is called {@code objectName} on a shard with
     * {@code sourceSuffix}. Those are named per database, which shards with different suffixes may share.
     */
    public String mapObjectName(String objectName, String sourceSuffix) {
        if (suffix.equals(sourceSuffix)) {
            return objectName;
        }
        String renamed = removeSuffix(objectName, sourceSuffix) + suffix;
        if (renamed.length() <= MAX_NAME_LENGTH && !renamed.equals(objectName)) {
            return renamed;
        }
        String hashSuffix = "_" + Hashing.crc32().hashString(objectName, UTF_8) + suffix;
        return objectName.substring(0, Math.min(objectName.length(), MAX_NAME_LENGTH - hashSuffix.length()))
                + hashSuffix;
    }

    /** Returns the name of a constraint or trigger of the registered table {@code physicalTable}, without this shard's suffix. */
    public String toLogicalObjectName(String objectName, String physicalTable) {
        return GENERATED_NAME_INFIXES.stream().anyMatch(infix -> objectName.startsWith(physicalTable + infix))
                ? removeSuffix(physicalTable, suffix) + objectName.substring(physicalTable.length())
                : removeSuffix(objectName, suffix);
    }

    public static String removeSuffix(String name, String suffix) {
        return name.endsWith(suffix) ? name.substring(0, name.length() - suffix.length()) : name;
    }

    /** Whether a table with another logical name is stored as {@code storedName} here. Call {@link #resolveRename} first. */
    public boolean usesStoredName(String storedName) {
        return storedNames.containsValue(storedName) && !storedName.equals(storedNames.get(storedName));
    }

    /** This shard with the physical names that it has before or, if {@code renamed}, after {@code rename}. */
    public Shard resolveRename(TableRename rename, boolean renamed) {
        Map<String, String> names = new HashMap<>(storedNames);
        rename.storedNames().forEach((table, storedName) -> names.put(table, renamed ? table : storedName));
        return withStoredNames(names, null);
    }

    Shard withStoredNames(Map<String, String> names, @Nullable TableRename pendingRename) {
        Map<String, String> storedNames = pendingRename == null
                ? names
                : Maps.transformEntries(
                        names,
                        (table, storedName) ->
                                pendingRename.storedNames().containsKey(table) ? UNRESOLVED_NAME : storedName);
        return new Shard(name, url, weight, suffix, passwordEnv, passwordFile, slots, storedNames);
    }

    public Shard withSlots(SlotSet slots) {
        return new Shard(name, url, weight, suffix, passwordEnv, passwordFile, slots, storedNames);
    }

    public Shard withWeight(int weight) {
        return new Shard(name, url, weight, suffix, passwordEnv, passwordFile, slots, storedNames);
    }

    /** This shard with the URL and the password source of {@code location}. */
    public Shard withLocationOf(Shard location) {
        return new Shard(
                name, location.url, weight, suffix, location.passwordEnv, location.passwordFile, slots, storedNames);
    }

    public Shard withUrl(String url) {
        return new Shard(name, url, weight, suffix, passwordEnv, passwordFile, slots, storedNames);
    }
}

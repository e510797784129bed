package io.ringshift.replication;

import com.google.common.collect.Lists;
import com.google.common.collect.Sets;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The changes of one batch to one table, coalesced by key, and the steps by which every kind of job applies them.
 *
 * <ol>
 *   <li>Write the last image of each key, except for the keys that are marked to be re-read.
 *   <li>If the target rejects an image, re-read every key. An image can be stale, so only the source's current rows
 *       can show a real collision.
 *   <li>Write the re-read rows last, since they are at least as new as any image.
 * </ol>
 *
 * @param <K> the key of a row
 */
public class ChangeBatch<K> {
    private final Map<K, @Nullable Row> images = new HashMap<>();
    private final Set<K> keysToReread = new HashSet<>();

    /** Replaces the earlier changes to {@code key}. A null {@code image} is a delete. */
    public final void put(K key, @Nullable Row image) {
        keysToReread.remove(key);
        images.put(key, image);
    }

    /** For a row whose current values the log does not determine. */
    public final void markForReread(K key) {
        keysToReread.add(key);
    }

    /** Discards the changes to {@code key}. */
    public final void remove(K key) {
        keysToReread.remove(key);
        images.remove(key);
    }

    /** Whether {@link #put} was called for {@code key}. */
    public final boolean hasChange(K key) {
        return images.containsKey(key);
    }

    /** Returns the last image of {@code key}; null after a delete. */
    public final @Nullable Row getImage(K key) {
        return images.get(key);
    }

    public final Set<K> getKeys() {
        return Sets.union(images.keySet(), keysToReread);
    }

    public boolean requiresSourceRead() {
        return !keysToReread.isEmpty();
    }

    /**
     * Runs the steps, and leaves the batch unchanged so that a transaction can be retried.
     *
     * @param writeImages deletes the keys of null images and upserts the others, or throws {@link RowRejectedException}
     * @param rereadRows overwrites the target's rows with the source's current rows
     */
    public final void apply(Consumer<Map<K, @Nullable Row>> writeImages, Consumer<Set<K>> rereadRows) {
        Set<K> staleKeys = keysToReread;
        try {
            writeImages.accept(getImagesToWrite());
        } catch (RowRejectedException e) {
            staleKeys = Set.copyOf(getKeys());
        }
        rereadRows.accept(staleKeys);
    }

    private Map<K, @Nullable Row> getImagesToWrite() {
        if (keysToReread.isEmpty()) {
            return images;
        }
        Map<K, @Nullable Row> remaining = new HashMap<>(images);
        remaining.keySet().removeAll(keysToReread);
        return remaining;
    }

    /** Writes the rows of {@code keys} in order, and bisects a rejected write until each rejected row is isolated. */
    public static <K> void writeOrBisect(
            List<K> keys, Consumer<List<K>> write, BiConsumer<K, RowRejectedException> rejectionHandler) {
        try {
            write.accept(keys);
        } catch (RowRejectedException e) {
            if (keys.size() == 1) {
                rejectionHandler.accept(keys.get(0), e);
            } else {
                Lists.partition(keys, (keys.size() + 1) / 2)
                        .forEach(half -> writeOrBisect(half, write, rejectionHandler));
            }
        }
    }
}

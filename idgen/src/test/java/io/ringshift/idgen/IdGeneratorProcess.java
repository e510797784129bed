package io.ringshift.idgen;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.ring.RingStore;
import io.ringshift.ring.RingshiftException;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.DataOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;

/**
 * A child process of {@link SoakTest}. It logs every ID that it generates, and reads its clock offset from standard
 * input.
 */
final class IdGeneratorProcess {
    private static final int BATCH = 10_000;

    /** The first four are ID types; the others are faults that the process observed. */
    enum Kind {
        SEGMENT,
        SLOTTED,
        SNOWFLAKE,
        DATED,
        CLOCK_BEHIND,
        OUTAGE
    }

    /**
     * Consecutive IDs. Of a slotted one only the sequence counts, which is the stricter test. A dated one is split
     * after its time, into {@code prefix} and the rest.
     */
    @SuppressWarnings("EnumOrdinal") // The file does not outlive the test.
    record Run(Kind kind, long prefix, long first, int count) {
        static final int BYTES = 21;

        static Run read(ByteBuffer bytes) {
            return new Run(Kind.values()[bytes.get()], bytes.getLong(), bytes.getLong(), bytes.getInt());
        }

        void write(DataOutputStream out) throws IOException {
            out.writeByte(kind.ordinal());
            out.writeLong(prefix);
            out.writeLong(first);
            out.writeInt(count);
        }
    }

    private static volatile long skew;

    private final DataOutputStream out;
    private Kind kind;
    private long prefix;
    private long first;
    private int count;

    private IdGeneratorProcess(DataOutputStream out) {
        this.out = out;
    }

    /**
     * The arguments are ZooKeeper's address and the prefix of the output files. Runs until it is killed or orphaned.
     */
    public static void main(String[] arguments) throws IOException {
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> {
            e.printStackTrace(System.err);
            Runtime.getRuntime().halt(1);
        });
        IdTags tags = new IdTags(RingStore.connect(arguments[0], "soak"), IdCeilingStore.NONE, millis -> millis + skew);
        SegmentIds segment = tags.open("segment");
        SlottedIds slotted = tags.openSlotted("slotted");
        SnowflakeIds snowflake = tags.openSnowflake("snowflake");
        DatedIds dated = tags.openDated("dated");
        startGeneratorThread(arguments[1] + ".counted", generator -> generator.generateCounterIds(segment, slotted));
        startGeneratorThread(arguments[1] + ".all", generator -> {
            generator.generateTimedIds(snowflake, dated);
            generator.generateCounterIds(segment, slotted);
        });
        new BufferedReader(new InputStreamReader(System.in, UTF_8))
                .lines()
                .forEach(line -> skew = Long.parseLong(line));
        Runtime.getRuntime().halt(0);
    }

    private static void startGeneratorThread(String file, Consumer<IdGeneratorProcess> round) throws IOException {
        IdGeneratorProcess generator =
                new IdGeneratorProcess(new DataOutputStream(new BufferedOutputStream(new FileOutputStream(file))));
        new Thread(() -> {
                    while (true) {
                        try {
                            round.accept(generator);
                        } catch (RingshiftException e) {
                            if (!e.getMessage().contains("does not respond")) {
                                throw e;
                            }
                            generator.add(Kind.OUTAGE, 0, 0);
                        }
                        generator.write(true);
                        LockSupport.parkNanos(10_000_000);
                    }
                })
                .start();
    }

    private void generateCounterIds(SegmentIds segment, SlottedIds slotted) {
        for (int i = 0; i < BATCH / 2; i++) {
            add(Kind.SEGMENT, 0, segment.next());
        }
        for (int i = 0; i < BATCH / 2; i++) {
            add(Kind.SLOTTED, 0, slotted.nextInSlot(i) >>> 14);
        }
    }

    private void generateTimedIds(SnowflakeIds snowflake, DatedIds dated) {
        for (int i = 0; i < BATCH; i++) {
            add(Kind.SNOWFLAKE, 0, snowflake.next());
        }
        if (skew < 0 && SnowflakeId.extractMillis(first) > System.currentTimeMillis() + skew + 500) {
            add(Kind.CLOCK_BEHIND, 0, 0);
        }
        for (int i = 0; i < BATCH / 10; i++) {
            String number = dated.nextInSlot(1, 1);
            add(Kind.DATED, Long.parseLong(number, 0, 17, 10), Long.parseLong(number, 17, 32, 10));
        }
    }

    private void add(Kind ofKind, long withPrefix, long id) {
        if (count == 0 || ofKind != kind || withPrefix != prefix || id != first + count) {
            write(false);
            kind = ofKind;
            prefix = withPrefix;
            first = id;
        }
        count++;
    }

    private void write(boolean flush) {
        try {
            if (count > 0) {
                new Run(kind, prefix, first, count).write(out);
                count = 0;
            }
            if (flush) {
                out.flush();
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}

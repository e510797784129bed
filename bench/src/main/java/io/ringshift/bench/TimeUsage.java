package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.base.Splitter;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;

/** Wall time and CPU time per process, in seconds. A CPU time that the operating system does not report is NaN. */
record TimeUsage(double wallSeconds, double toolCpuSeconds, double sourceCpuSeconds, double targetCpuSeconds) {
    static final String HEADING = "  wall s  CPU s: tool  source  target";

    static final TimeUsage NONE = new TimeUsage(0, 0, 0, 0);

    private static final double TICKS_PER_SECOND = 100;

    TimeUsage plus(TimeUsage other) {
        return new TimeUsage(
                wallSeconds + other.wallSeconds,
                toolCpuSeconds + other.toolCpuSeconds,
                sourceCpuSeconds + other.sourceCpuSeconds,
                targetCpuSeconds + other.targetCpuSeconds);
    }

    TimeUsage minus(TimeUsage start) {
        return new TimeUsage(
                wallSeconds - start.wallSeconds,
                toolCpuSeconds - start.toolCpuSeconds,
                sourceCpuSeconds - start.sourceCpuSeconds,
                targetCpuSeconds - start.targetCpuSeconds);
    }

    TimeUsage withWall(double seconds) {
        return new TimeUsage(seconds, toolCpuSeconds, sourceCpuSeconds, targetCpuSeconds);
    }

    double getTotalCpuSeconds() {
        return toolCpuSeconds + sourceCpuSeconds + targetCpuSeconds;
    }

    /** The columns under {@link #HEADING}. */
    String formatColumns() {
        return String.format(
                        Locale.ROOT,
                        "%8.1f %12.1f %7.1f %7.1f",
                        wallSeconds,
                        toolCpuSeconds,
                        sourceCpuSeconds,
                        targetCpuSeconds)
                .replace("NaN", "  -");
    }

    static double getCpuSeconds(Optional<ProcessHandle> process) {
        return process.flatMap(handle -> handle.info().totalCpuDuration())
                .map(time -> time.toNanos() / 1e9)
                .orElse(Double.NaN);
    }

    /** Returns the total CPU seconds of this process's terminated children. */
    static double getExitedChildrenCpuSeconds() {
        try {
            // cutime and cstime in proc(5).
            return parseCpuSeconds(Files.readString(Path.of("/proc/self/stat")), 13);
        } catch (IOException notLinux) {
            return Double.NaN;
        }
    }

    /** Returns the CPU seconds of the JIT compiler's threads in {@code process}, or 0 if they cannot be read. */
    static double getCompilerCpuSeconds(ProcessHandle process) {
        File[] threadDirectories = new File("/proc/" + process.pid() + "/task").listFiles();
        return threadDirectories == null
                ? 0
                : Stream.of(threadDirectories)
                        .mapToDouble(TimeUsage::readCompilerThreadCpuSeconds)
                        .sum();
    }

    private static double readCompilerThreadCpuSeconds(File threadDirectory) {
        try {
            String stat = Files.readString(threadDirectory.toPath().resolve("stat"), ISO_8859_1);
            // Linux truncates a thread's name to 15 bytes. The fields are utime and stime in proc(5).
            return stat.contains(" CompilerThre)") ? parseCpuSeconds(stat, 11) : 0;
        } catch (IOException threadHasExited) {
            return 0;
        }
    }

    /** Sums the user and system time that begin at {@code fieldIndex}, counted from the field after the name. */
    private static double parseCpuSeconds(String stat, int fieldIndex) {
        List<String> fields = Splitter.on(' ').splitToList(stat.substring(stat.lastIndexOf(')') + 2));
        return (Long.parseLong(fields.get(fieldIndex)) + Long.parseLong(fields.get(fieldIndex + 1))) / TICKS_PER_SECOND;
    }
}

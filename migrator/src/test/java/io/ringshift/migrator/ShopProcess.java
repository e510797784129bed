package io.ringshift.migrator;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.primitives.Longs;
import io.ringshift.ring.ParallelTasks;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.IntPredicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.awaitility.core.ConditionTimeoutException;

/** An application in a JVM of its own, whose threads write through the driver or through proxies, and check all that they read. */
final class ShopProcess implements AutoCloseable {
    static final Size BUSY = new Size(8, 5000, 30);
    static final Size LIGHT = new Size(3, 1200, 100);

    /** Number of writer threads, number of initial orders, and maximum pause between two operations. */
    record Size(int workers, int initialOrderCount, int maxPauseMillis) {}

    private final TestCluster cluster;
    private final Size size;
    private final Process process;
    private final Queue<String> lines = new ConcurrentLinkedQueue<>();
    private final Thread reader;
    private volatile long[] operationCounts;

    /** Fills and declares the tables of {@link ShopWorker#SCHEMA}. The old orders are there to be moved, not written. */
    static void prepare(TestCluster cluster) {
        prepare(cluster, BUSY);
    }

    static void prepare(TestCluster cluster, Size size) {
        cluster.execute(
                0,
                TestCluster.buildFillSql("users", size.workers * ShopWorker.USERS_PER_WORKER, "n, 'fr', 0"),
                TestCluster.buildFillSql("orders", size.initialOrderCount, "n, 1000 + n % 3000, -1, -n, 0"));
        cluster.getTableAdmin().addBroadcast("countries");
        cluster.shardBy("user_id", "users").shardBy("user_id", "orders");
    }

    ShopProcess(TestCluster cluster, long seed) {
        this(cluster, seed, BUSY, List.of(cluster.getDriverUrl()));
    }

    /** The workers take the JDBC {@code urls} in turn. */
    ShopProcess(TestCluster cluster, long seed, Size size, List<String> urls) {
        this.operationCounts = new long[size.workers];
        this.size = size;
        this.cluster = cluster;
        ProcessBuilder builder = createJvmBuilder(
                ShopProcess.class,
                String.join(" ", urls),
                cluster.getServer(0).user(),
                String.valueOf(seed),
                String.valueOf(size.workers),
                String.valueOf(size.maxPauseMillis));
        builder.environment().put("SHOP_PASSWORD", cluster.getServer(0).password());
        try {
            this.process = builder.start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        this.reader = new Thread(() -> process.inputReader(UTF_8).lines().forEach(line -> {
            if (line.startsWith("OPERATIONS ")) {
                operationCounts = Stream.of(line.split(" "))
                        .skip(1)
                        .mapToLong(Long::parseLong)
                        .toArray();
            } else {
                lines.add(line);
            }
        }));
        reader.start();
    }

    /** Another JVM on this class path, with its errors among its output. */
    static ProcessBuilder createJvmBuilder(Class<?> main, String... arguments) {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx512m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
                "-cp",
                System.getProperty("java.class.path"),
                main.getName()));
        command.addAll(List.of(arguments));
        return new ProcessBuilder(command).redirectErrorStream(true);
    }

    /** Sends a signal, such as STOP or CONT, to a process that a test has started. */
    static void sendSignal(long pid, String name) {
        try {
            assertThat(new ProcessBuilder("sh", "-c", "kill -" + name + " " + pid)
                            .start()
                            .waitFor())
                    .isZero();
        } catch (IOException | InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    long getPid() {
        return process.pid();
    }

    /** Returns once every thread has done so many more operations. */
    void awaitOperations(int count) {
        awaitOperations(count, worker -> true);
    }

    /** As {@link #awaitOperations(int)}, for the threads whose index matches {@code workers}. */
    void awaitOperations(int count, IntPredicate workers) {
        long[] startCounts = operationCounts;
        try {
            await().atMost(Duration.ofMinutes(2))
                    .pollInterval(Duration.ofMillis(50))
                    .until(() -> IntStream.range(0, size.workers)
                                    .filter(workers)
                                    .allMatch(worker -> operationCounts[worker] >= startCounts[worker] + count)
                            || !process.isAlive());
        } catch (ConditionTimeoutException e) {
            // The JVM answers with its threads' stacks.
            sendSignal(getPid(), "QUIT");
            ParallelTasks.sleep(2000);
            throw new AssertionError("The application is stuck. It said:\n" + String.join("\n", lines), e);
        }
        assertThat(process.isAlive())
                .as("the application runs; it said %s", lines)
                .isTrue();
    }

    /** Lets the threads finish their operations, and collects what they were told had been written. */
    void stop() throws IOException, InterruptedException {
        process.getOutputStream().close();
        assertThat(process.waitFor(2, TimeUnit.MINUTES))
                .as("the application ends")
                .isTrue();
        reader.join();
        assertThat(process.exitValue()).as("exit code, after %s", lines).isZero();
    }

    List<String> getErrors() {
        return getErrors(worker -> true);
    }

    /** Returns the errors of the threads whose index matches {@code workers}. */
    List<String> getErrors(IntPredicate workers) {
        return IntStream.range(0, size.workers)
                .filter(workers)
                .boxed()
                .flatMap(worker -> getOutputLines("ERROR " + worker + " ").stream())
                .sorted()
                .toList();
    }

    /** How many operations each thread has done, at least. */
    long getOperationCount() {
        return Longs.min(operationCounts);
    }

    void assertNoWrongRead() {
        assertThat(getOutputLines("WRONG ")).isEmpty();
    }

    /** No read was stale, and the servers, read directly, hold each acknowledged write once and on its owner. */
    void assertNothingLost() {
        assertNoWrongRead();
        assertInitialOrdersIntact();
        assertThat(queryAllShards("SELECT id, user_id, token, version FROM orders WHERE worker >= 0"))
                .isNotEmpty()
                .isEqualTo(getOutputLines("ORDER "));
        assertThat(queryAllShards("SELECT user_id, transactions FROM users")).isEqualTo(getOutputLines("USER "));
        assertThat(queryAllShards("SELECT id FROM orders"))
                .doesNotHaveDuplicates()
                .hasSize(size.initialOrderCount + getOutputLines("ORDER ").size());
        cluster.assertEachRowOnItsOwner("orders", "user_id");
        cluster.assertEachRowOnItsOwner("users", "user_id");
    }

    /** Requires a cluster with no job. Unlike the other assertions, it can run while the application is running. */
    void assertInitialOrdersIntact() {
        assertThat(queryAllShards(
                        "SELECT id FROM orders WHERE worker = -1 AND token = -id AND user_id = 1000 + id % 3000"))
                .doesNotHaveDuplicates()
                .hasSize(size.initialOrderCount);
    }

    private List<String> queryAllShards(String sql) {
        return cluster.readTopology().getOwners().stream()
                .flatMap(shard -> cluster.query(TestCluster.getShardIndex(shard), sql).stream())
                .sorted()
                .toList();
    }

    private List<String> getOutputLines(String prefix) {
        return lines.stream()
                .filter(line -> line.startsWith(prefix))
                .map(line -> line.substring(prefix.length()))
                .sorted()
                .toList();
    }

    @Override
    public void close() {
        process.destroyForcibly();
    }

    /** Runs until its standard input ends. */
    public static void main(String[] arguments) throws Exception {
        CompletableFuture<Boolean> stop = new CompletableFuture<>();
        List<ShopWorker> workers = IntStream.range(0, Integer.parseInt(arguments[3]))
                .mapToObj(worker -> new ShopWorker(worker, Long.parseLong(arguments[2]), System.out::println))
                .toList();
        ExecutorService threads = Executors.newCachedThreadPool();
        List<Future<?>> running = new ArrayList<>();
        running.add(threads.submit(() -> stop.complete(System.in.read() < 0)));
        String[] urls = arguments[0].split(" ", -1);
        for (ShopWorker worker : workers) {
            running.add(threads.submit(() -> {
                worker.run(
                        urls[workers.indexOf(worker) % urls.length],
                        arguments[1],
                        System.getenv("SHOP_PASSWORD"),
                        Integer.parseInt(arguments[4]),
                        stop::isDone);
                return true;
            }));
        }
        try {
            while (running.stream().noneMatch(Future::isDone)) {
                System.out.println("OPERATIONS "
                        + workers.stream()
                                .map(worker -> worker.operationCount.toString())
                                .collect(Collectors.joining(" ")));
                Thread.sleep(50);
            }
            stop.complete(true);
            for (Future<?> thread : running.subList(1, running.size())) {
                thread.get();
            }
        } catch (Exception e) {
            System.out.println("FAILED " + e);
            System.exit(1);
        }
        for (ShopWorker worker : workers) {
            worker.formatOrders().forEach(order -> System.out.println("ORDER " + order));
            worker.formatUsers().forEach(user -> System.out.println("USER " + user));
        }
        System.exit(0);
    }
}

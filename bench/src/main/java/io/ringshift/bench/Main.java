package io.ringshift.bench;

import com.google.common.base.Splitter;
import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.RingshiftException;
import io.ringshift.sandbox.SandboxException;
import java.io.IOException;
import java.io.PrintStream;
import java.util.List;

/** The {@code ringshift bench} command. */
public final class Main {
    static final String LOG_LEVEL = "org.slf4j.simpleLogger.defaultLogLevel";

    private static final String USAGE = """
            ringshift bench all      Runs copy, follow, live, verify, shell, shapes and sync, which takes half an hour.

            ringshift bench copy     Times a copy against mysqldump and mydumper.
              --rows N                 default 1000000; for wide, 20000
              --repeats N              default 3
              --shape S                orders, wide or small; default orders
              --layout L               all, third, split, serving or fourth: which slots move, and where; default all
              --local-infile on|off    on the targets; default on
              --tls on|off             for every connection; default off
              --mydumper-threads N     default 2, equal to ringshift's threads per target
              --seed N                 default 1
              --pause on|off           waits for Enter once the data is ready; default off
            ringshift bench follow   Times catching up on sysbench's oltp_write_only against a replica with 32 workers.
              --rows N                 default 400000
              --transactions N         in each round; default 50000
              --repeats N              default 3

            ringshift bench live     Measures an application's throughput, replication lag and write latency at cutover.
              --rows N                 default 1000000
              --seconds N              of each measurement; default 8
              --switches N             default 5

            ringshift bench verify   Times verification against pt-table-checksum.
              --rows N                 default 1000000
              --repeats N              default 5

            ringshift bench shell    Times short commands against a bare JVM.
              --repeats N              default 10

            ringshift bench shapes   Times each phase of a rebalance, its rollback and its clean-up.
              --case C                 all, tiny, orders, wide, blobs, json, uuid, composite, unindexed, indexed, tables,
                                       hot, delayed, uncached, third, split or fourth; default all
              --rows N                 of orders, by which the others are scaled; default 200000

            ringshift bench scale    Runs rebalances of extreme size within a fixed heap.
              --case C                 all, rows, transaction, value or tables; default all
              --layout L               as above; default all
              --percent N              of the full sizes; default 100
              --heap MIB               default 512
              --local-infile on|off    on the targets; default on
            ringshift bench sync     Times a sync job between two servers, with and without a transform.
              --rows N                 default 1000000; a tenth of them are then updated, for the job to replicate
              --repeats N              default 3

            ringshift bench sync-kafka  Times a snapshot and streaming to Kafka against Debezium's embedded engine.
              --rows N                 default 1000000; half as many changes are then streamed
              --repeats N              default 3
              --debezium K=V,K=V       more properties for Debezium
              --profile DIR            writes a flight recording of each JVM there

            ringshift bench driver   Times the JDBC driver against plain HikariCP and ShardingSphere-JDBC.
              --case C                 all, start, point, literal, insert, batch, top or sorted; default all.
                                       heap reads 10 million rows from all shards in 128 MiB, and runs only if named
              --rounds N               measured rounds, after twice as many to warm up; default 20; half for start
              --percent N              of the iterations per round, or of the rows for heap; default 100
              --pool on|off            puts HikariCP in front of ringshift, as Spring Boot does; default on
              --server-prepare on|off  useServerPrepStmts for the other clients; default off
              --profile DIR            writes a flight recording of each JVM there
            ringshift bench transactions  Times commits on one shard and on two, and transfers against ShardingSphere's XA.
              --rounds N               measured rounds; default 10
              --transfers N            per sample, and four times as many with several threads; default 250
              --warm-up N              transfers of each client; default 8000
              --threads N              of the concurrent samples; default 8
              --profile DIR            writes a flight recording of each JVM there
            ringshift bench proxy    Runs sysbench through the proxy, HAProxy and ShardingSphere-Proxy.
              --case C,C               point or read-write; default both
              --tls on|off             for every connection; default both in turn
              --peers P,P              haproxy, shardingsphere (XA) or shardingsphere-local; default all
              --rounds N               default 4
              --seconds N              of each sample; default 2
              --warm-up N              the maximum seconds for each JVM, case and TLS setting; default 40
              --rows N                 default 100000
              --threads N              of sysbench; default 8
              --profile DIR            writes a flight recording of ringshift's JVM there
            ringshift bench outage   Measures the healthy shards' throughput behind HikariCP while one of three is down.
              --rounds N               outages of each kind; default 3
              --seconds N              of each measurement; default 5
              --threads N              of the application; default 16
            ringshift bench ids      Times the ID generators, and segments against CosId's segment chain.
              --rounds N               samples per case, after three to warm up; default 15
              --millis N               duration of a sample; default 300
            ringshift bench http     Times IDs over HTTP against an empty handler on the same server.
              --rounds N               samples per case, after five to warm up; default 15
              --millis N               duration of a sample; default 300
              --connections N          each with one request in flight; default 16
            ringshift bench outbox   Times the relay against a poller that commits per message, and measures its latency.
              --case C                 all, rate, delay or history; default all
              --rounds N               samples per case, after one to warm up; default 3
              --messages N             per sample of the relay; the poller gets a tenth; default 20000
              --history N              previously delivered messages, for history; default 1000000
              --plant on|off           inserts their deduplication records instead of delivering them; default off
              --seconds N              of sending at each rate, for delay; default 20
            """;

    private static final List<String> ALL = List.of(
            "copy",
            "copy --local-infile off",
            "copy --layout serving",
            "follow",
            "live",
            "verify",
            "shell",
            "shapes",
            "sync");

    private Main() {}

    public static void main(String[] arguments) throws IOException {
        System.setProperty(LOG_LEVEL, "off");
        // ZooKeeper's server replaces the default handler with one that only logs.
        Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> error.printStackTrace(System.err));
        System.exit(run(List.of(arguments), System.out, System.err));
    }

    static int run(List<String> words, PrintStream out, PrintStream err) throws IOException {
        if (words.isEmpty() || words.contains("--help") || words.get(0).equals("help")) {
            out.print(USAGE);
            return 0;
        }
        try {
            BenchOptions options = new BenchOptions(words.subList(1, words.size()));
            switch (words.get(0)) {
                case "copy" -> new CopyBench(options, out).run();
                case "all" -> {
                    options.requireAllRead();
                    for (String line : ALL) {
                        out.printf("%n== ringshift bench %s%n", line);
                        int status = run(Splitter.on(' ').splitToList(line), out, err);
                        if (status != 0) {
                            return status;
                        }
                    }
                }
                case "follow" -> new FollowBench(options, out).run();
                case "live" -> new LiveBench(options, out).run();
                case "verify" -> new VerifyBench(options, out).run();
                case "shell" -> new ShellBench(options, out).run();
                case "shapes" -> new ShapesBench(options, out).run();
                case "scale" -> new ScaleBench(options, out).run();
                case "driver" -> new DriverBench(options, out).run();
                case "transactions" -> new TransactionBench(options, out).run();
                case "proxy" -> new ProxyBench(options, out).run();
                case "outage" -> new OutageBench(options, out).run();
                case "ids" -> new IdBench(options, out).run();
                case "http" -> new HttpBench(options, out).run();
                case "outbox" -> new OutboxBench(options, out).run();
                case "sync" -> new SyncBench(options, out).run();
                case "sync-kafka" -> new KafkaBench(options, out).run();
                default -> throw new BenchOptions.UsageException("Unknown benchmark '" + words.get(0) + "'.");
            }
            return 0;
        } catch (BenchOptions.UsageException e) {
            err.println(e.getMessage() + " 'ringshift bench help' lists the benchmarks and their options.");
            return 2;
        } catch (RingshiftException | MysqlException | SandboxException e) {
            err.println(e.getMessage());
            return 1;
        }
    }
}

package io.ringshift.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.zaxxer.hikari.HikariDataSource;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import javax.sql.DataSource;

/**
 * Main class of each benchmarked client JVM. For each input line {@code WORKLOAD SEED TIMES}, it prints the row count
 * and digest; for a {@link TransferRunner.Batch}, the timings. It may use only the JDK and HikariCP, which are on every client's class path.
 */
final class BenchClientMain {
    static final String POOLS = "pools";
    static final String DRIVER = "driver";
    static final String YAML = "yaml";
    static final String USER = "BENCH_USER";
    static final String PASSWORD = "BENCH_PASSWORD";
    static final int POOL_SIZE = 10;

    private BenchClientMain() {}

    /** The arguments are a file of user ids, a connection mode, and the JDBC URLs or YAML file for that mode. */
    public static void main(String[] arguments) throws Exception {
        PrintStream responses = System.out;
        // Atomikos prints a banner.
        System.setOut(System.err);
        List<JdbcWorkloadRunner.ConnectionSource> sources = new ArrayList<>();
        for (int i = 2; i < arguments.length; i++) {
            sources.add(createConnectionSource(arguments[1], arguments[i]));
        }
        List<String> users = Files.readAllLines(Path.of(arguments[0]));
        JdbcWorkloadRunner workloadRunner = new JdbcWorkloadRunner(sources, users);
        BufferedReader commandReader = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = commandReader.readLine(); line != null; line = commandReader.readLine()) {
            String[] words = line.split(" ", -1);
            responses.println(
                    words[0].equals(TransferRunner.COMMAND)
                            ? new TransferRunner(sources.get(0), users)
                                    .run(TransferRunner.Batch.parse(words))
                                    .format()
                            : workloadRunner.run(
                                    Workload.valueOf(words[0]),
                                    Integer.parseInt(words[1]),
                                    Integer.parseInt(words[2])));
        }
        System.exit(0);
    }

    private static JdbcWorkloadRunner.ConnectionSource createConnectionSource(String connectionMode, String urlOrPath)
            throws IOException, ReflectiveOperationException {
        String user = Objects.requireNonNull(System.getenv(USER));
        String password = Objects.requireNonNull(System.getenv(PASSWORD));
        if (connectionMode.equals(DRIVER)) {
            return () -> DriverManager.getConnection(urlOrPath, user, password);
        }
        if (connectionMode.equals(YAML)) {
            byte[] yaml = Files.readString(Path.of(urlOrPath))
                    .replace("PASSWORD", password)
                    .getBytes(UTF_8);
            DataSource source = (DataSource)
                    Class.forName("org.apache.shardingsphere.driver.api.yaml.YamlShardingSphereDataSourceFactory")
                            .getMethod("createDataSource", byte[].class)
                            .invoke(null, (Object) yaml);
            return source::getConnection;
        }
        // With the no-argument constructor, the pool starts lazily on first use.
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl(urlOrPath);
        pool.setUsername(user);
        pool.setPassword(password);
        pool.setMaximumPoolSize(POOL_SIZE);
        pool.setMinimumIdle(1);
        return pool::getConnection;
    }
}

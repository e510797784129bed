package io.ringshift.query.backend;

import com.mysql.cj.CharsetMapping;
import com.mysql.cj.MysqlType;
import com.mysql.cj.NativeSession;
import com.mysql.cj.conf.ConnectionUrl;
import com.mysql.cj.exceptions.MysqlErrorNumbers;
import com.mysql.cj.jdbc.ClientPreparedStatement;
import com.mysql.cj.jdbc.ConnectionImpl;
import com.mysql.cj.jdbc.JdbcPropertySetImpl;
import com.mysql.cj.jdbc.NonRegisteringDriver;
import com.mysql.cj.jdbc.result.ResultSetImpl;
import com.mysql.cj.protocol.a.NativeAuthenticationProvider;
import com.mysql.cj.protocol.a.NativeProtocol;
import com.mysql.cj.util.TimeUtil;
import io.ringshift.ring.Topology;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Preloads, once per process and on a background thread, the libraries that are needed between connecting to ZooKeeper
 * and reading the first row. Class loading dominates that time. Opens no connection.
 */
public final class ClassPreloader {
    private static final Logger LOG = LoggerFactory.getLogger(ClassPreloader.class);

    private static @Nullable CompletableFuture<Void> connectorLoaded;

    private ClassPreloader() {}

    /**
     * Wait for the returned future before using Connector/J: two threads that enter a cycle of static initializers at
     * different classes deadlock.
     */
    public static synchronized CompletableFuture<Void> start() {
        if (connectorLoaded == null) {
            CompletableFuture<Void> loaded = new CompletableFuture<>();
            Thread thread = new Thread(() -> loadClasses(loaded), "ringshift-preload");
            thread.setDaemon(true);
            thread.start();
            connectorLoaded = loaded;
        }
        return connectorLoaded;
    }

    private static void loadClasses(CompletableFuture<Void> connectorLoaded) {
        try {
            Topology.fromJson(Topology.initial().toJson());
            loadConnector();
        } catch (Exception | LinkageError e) {
            LOG.debug("Cannot preload a library; its first use will report the error", e);
        } finally {
            connectorLoaded.complete(null);
        }
    }

    private static void loadConnector() throws IllegalAccessException {
        new JdbcPropertySetImpl().initializeProperties(new Properties());
        for (Class<?> type : List.of(
                NonRegisteringDriver.class,
                ConnectionUrl.class,
                ConnectionImpl.class,
                NativeSession.class,
                NativeProtocol.class,
                NativeAuthenticationProvider.class,
                CharsetMapping.class,
                MysqlType.class,
                MysqlErrorNumbers.class,
                TimeUtil.class,
                ClientPreparedStatement.class,
                ResultSetImpl.class)) {
            MethodHandles.lookup().ensureInitialized(type);
        }
    }
}

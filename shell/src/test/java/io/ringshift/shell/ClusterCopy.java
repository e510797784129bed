package io.ringshift.shell;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.ring.RingStore;
import java.sql.SQLException;
import java.util.List;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;

/** Copies an idle cluster under another name, which is much faster than to run the commands that built it. */
final class ClusterCopy {
    private final RelayedCluster source;
    private final RelayedCluster target;

    private ClusterCopy(RelayedCluster source, RelayedCluster target) {
        this.source = source;
        this.target = target;
    }

    /** Shard {@code sN} must be on server N. {@code store} has the source's ZooKeeper login. */
    static void copyCluster(RingStore store, RelayedCluster source, RelayedCluster target) throws SQLException {
        ClusterCopy copy = new ClusterCopy(source, target);
        for (int server = 0; server < RelayedCluster.SERVER_COUNT; server++) {
            try (AdminConnection session = openSession(server)) {
                copy.copyDatabase(session);
            }
        }
        for (int server = 0; server < RelayedCluster.SERVER_COUNT; server++) {
            try (AdminConnection session = openSession(server)) {
                copy.resetBinlogPosition(session, 1 - server);
            }
        }
        store.call(client -> {
            copy.copyZnode(client.getZookeeperClient().getZooKeeper(), "/ringshift/" + source.name);
            return true;
        });
    }

    private static AdminConnection openSession(int server) throws SQLException {
        return AdminConnection.wrap(
                "Server " + server, RelayedCluster.getServer(server).connect(""));
    }

    private void copyDatabase(AdminConnection session) {
        if (session.queryString("SHOW DATABASES LIKE '" + source.name + "'").isEmpty()) {
            return;
        }
        session.update("USE " + source.name);
        List<String> tables = listNames(session, "SHOW FULL TABLES WHERE table_type = 'BASE TABLE'");
        List<String> tableDdl = readDdl(session, "TABLE", tables, 2);
        List<String> viewDdl =
                readDdl(session, "VIEW", listNames(session, "SHOW FULL TABLES WHERE table_type = 'VIEW'"), 2);
        List<String> triggerDdl = readDdl(session, "TRIGGER", listNames(session, "SHOW TRIGGERS"), 3);
        session.update("CREATE DATABASE IF NOT EXISTS " + target.name);
        session.update("USE " + target.name);
        session.update("SET foreign_key_checks = 0");
        tableDdl.forEach(session::update);
        tables.forEach(table -> session.update("INSERT INTO " + table + " TABLE " + source.name + "." + table));
        if (tables.contains("_ringshift_shard")) {
            session.update("UPDATE _ringshift_shard SET topology = REPLACE(topology, ?, ?)", source.name, target.name);
        }
        viewDdl.forEach(session::update);
        triggerDdl.forEach(session::update);
    }

    /** A rebalance must not stream the statements that made the copy. */
    private void resetBinlogPosition(AdminConnection session, int originServer) throws SQLException {
        String table = "_ringshift_streams";
        if (session.queryString(
                        "SELECT 1 FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
                        target.name,
                        table)
                .isPresent()) {
            try (AdminConnection origin = openSession(originServer)) {
                BinlogPosition position = BinlogPosition.readCurrent(origin);
                session.update(
                        "UPDATE " + target.name + "." + table + " SET file = ?, position = ?",
                        position.file(),
                        position.offset());
            }
        }
    }

    private static List<String> listNames(AdminConnection session, String sql) {
        return session.queryList(sql, row -> row.getString(1));
    }

    private static List<String> readDdl(AdminConnection session, String kind, List<String> names, int column) {
        return names.stream()
                .map(name -> session.queryFirst("SHOW CREATE " + kind + " " + name, row -> row.getString(column))
                        .orElseThrow())
                .toList();
    }

    private void copyZnode(ZooKeeper zooKeeper, String path) throws KeeperException, InterruptedException {
        Stat stat = zooKeeper.exists(path, false);
        if (stat == null || stat.getEphemeralOwner() != 0) {
            return;
        }
        zooKeeper.create(
                path.replace(source.name, target.name),
                new String(zooKeeper.getData(path, false, stat), UTF_8)
                        .replace(source.name, target.name)
                        .getBytes(UTF_8),
                zooKeeper.getACL(path, stat),
                CreateMode.PERSISTENT);
        if (!path.endsWith("/audit")) {
            for (String child : zooKeeper.getChildren(path, false)) {
                copyZnode(zooKeeper, path + "/" + child);
            }
        }
    }
}

package io.ringshift.sandbox.crash;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.sandbox.MysqlServer;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;

/** What MySQL databases and a ZooKeeper subtree store, as text by key, read directly from the servers. */
public final class ServerState {
    private static final Map<String, String> PROGRAM_QUERIES = Map.of(
            "triggers",
            "SELECT trigger_name, event_object_table, action_timing, event_manipulation, action_order, definer,"
                    + " sql_mode, action_statement FROM information_schema.triggers WHERE trigger_schema = DATABASE()",
            "views",
            "SELECT table_name, view_definition FROM information_schema.views WHERE table_schema = DATABASE()",
            "routines",
            "SELECT routine_name, routine_definition FROM information_schema.routines"
                    + " WHERE routine_schema = DATABASE()",
            "events",
            "SELECT event_name, status, event_definition FROM information_schema.events"
                    + " WHERE event_schema = DATABASE()");

    private final Map<String, String> entries = new TreeMap<>();

    /**
     * Adds the keys {@code LABEL table NAME}, {@code LABEL rows NAME}, {@code LABEL triggers}, {@code LABEL views},
     * {@code LABEL routines} and {@code LABEL events}; none if {@code database} does not exist.
     */
    public void addDatabase(String label, MysqlServer server, String database) throws SQLException {
        try (Connection connection = server.connect("")) {
            if (!readRows(connection, "SHOW DATABASES").contains(List.of(database))) {
                return;
            }
            connection.setCatalog(database);
            for (List<String> table : readRows(connection, "SHOW FULL TABLES WHERE table_type = 'BASE TABLE'")) {
                String name = table.get(0);
                String quotedName = "`" + name.replace("`", "``") + "`";
                entries.put(
                        label + " table " + name,
                        readRows(connection, "SHOW CREATE TABLE " + quotedName)
                                .get(0)
                                .get(1));
                entries.put(label + " rows " + name, readSortedText(connection, "SELECT * FROM " + quotedName));
            }
            for (Map.Entry<String, String> query : PROGRAM_QUERIES.entrySet()) {
                entries.put(label + " " + query.getKey(), readSortedText(connection, query.getValue()));
            }
        }
    }

    /** Adds {@code znode PATH} and {@code acl PATH} for {@code root} and its descendants, with relative paths. */
    public void addZnodes(ZooKeeper zooKeeper, String root) throws KeeperException, InterruptedException {
        addZnode(zooKeeper, root, "");
    }

    private void addZnode(ZooKeeper zooKeeper, String root, String path) throws KeeperException, InterruptedException {
        Stat stat = new Stat();
        byte[] data = zooKeeper.getData(root + path, false, stat);
        entries.put("znode " + path, data == null ? "" : new String(data, UTF_8));
        entries.put("acl " + path, zooKeeper.getACL(root + path, stat).toString());
        for (String child : zooKeeper.getChildren(root + path, false)) {
            addZnode(zooKeeper, root, path + "/" + child);
        }
    }

    /** Replaces each match of {@code regex} in the keys and values, such as a random id or a timestamp. */
    public void replaceAll(String regex, String replacement) {
        Map<String, String> previous = new TreeMap<>(entries);
        entries.clear();
        previous.forEach((key, value) -> entries.merge(
                key.replaceAll(regex, replacement),
                value.replaceAll(regex, replacement),
                (first, second) -> first + "\n" + second));
    }

    /** Removes the entries whose whole key matches {@code regex}. */
    public void removeKeys(String regex) {
        entries.keySet().removeIf(key -> key.matches(regex));
    }

    public Map<String, String> toMap() {
        return new TreeMap<>(entries);
    }

    private static String readSortedText(Connection connection, String sql) throws SQLException {
        return readRows(connection, sql).stream().map(List::toString).sorted().collect(Collectors.joining(" "));
    }

    private static List<List<String>> readRows(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet result = statement.executeQuery(sql)) {
            List<List<String>> rows = new ArrayList<>();
            while (result.next()) {
                List<String> row = new ArrayList<>();
                for (int column = 1; column <= result.getMetaData().getColumnCount(); column++) {
                    row.add(String.valueOf(result.getString(column)));
                }
                rows.add(row);
            }
            return rows;
        }
    }
}

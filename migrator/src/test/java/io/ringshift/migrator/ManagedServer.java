package io.ringshift.migrator;

import com.google.common.base.Suppliers;
import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SelfSignedCertificate;
import io.ringshift.sandbox.SharedServers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** Servers as a hosting service runs them: TLS only, no local_infile, and accounts with the manual's grants alone. */
final class ManagedServer {
    private static final Supplier<Path> CERTIFICATE = Suppliers.memoize(SelfSignedCertificate::create);

    private ManagedServer() {}

    /**
     * Returns the self-signed certificate for 127.0.0.1 that all these servers use, which is also the CA certificate.
     */
    static Path getCertificate() {
        return CERTIFICATE.get();
    }

    static String[] buildServerOptions(String gtidMode) {
        return new String[] {
            "--ssl-cert=" + getCertificate(),
            "--ssl-key=" + getCertificate().resolveSibling("key.pem"),
            "--require-secure-transport=ON",
            "--local-infile=OFF",
            "--gtid-mode=" + gtidMode,
            "--enforce-gtid-consistency=" + gtidMode,
            "--innodb-flush-log-at-trx-commit=2",
            "--sync-binlog=0"
        };
    }

    /** A cluster whose shards are reached as the operator, with TLS checked in full. */
    static TestCluster createCluster(List<MysqlServer> servers, String... schema) throws IOException {
        String database = SharedServers.uniqueName("shop");
        List<String> grants = Files.readAllLines(Path.of("../docs/servers.md")).stream()
                .filter(line -> line.startsWith("GRANT ") || line.startsWith("CREATE ROLE "))
                .map(line -> line.replace("shop.*", database + ".*"))
                .toList();
        for (MysqlServer server : servers) {
            List<String> accounts = new ArrayList<>();
            for (String user : List.of("operator", "application")) {
                accounts.add("DROP USER IF EXISTS " + user);
                accounts.add("CREATE USER " + user + " IDENTIFIED BY '" + server.password() + "'");
            }
            accounts.addAll(grants);
            server.execute("", accounts.toArray(String[]::new));
        }
        return new TestCluster(
                servers::get,
                url -> url.replace(servers.get(0).user() + "@", "operator@") + "?sslMode=VERIFY_IDENTITY&sslCa="
                        + getCertificate(),
                SharedServers.zooKeeper().connectString(),
                database,
                schema);
    }
}

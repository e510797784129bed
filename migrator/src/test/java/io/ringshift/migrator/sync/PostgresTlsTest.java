package io.ringshift.migrator.sync;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.ringshift.migrator.sync.SyncFixture.Db;
import io.ringshift.sandbox.PostgresServer;
import io.ringshift.sandbox.SelfSignedCertificate;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;

@Tag("long")
@EnabledIf("io.ringshift.sandbox.PostgresServer#isAvailable")
class PostgresTlsTest {
    /** The server writes the file itself, because it accepts a key only if its own account owns it. */
    private static void installFile(PostgresFixture database, Path pemFile, String name) throws IOException {
        database.executeSql("COPY (SELECT regexp_split_to_table($$" + Files.readString(pemFile)
                + "$$, '\\r?\\n')) TO PROGRAM 'umask 077; cat > " + name + "'");
    }

    private static void restartWithTls(PostgresFixture database, String value) {
        database.executeSql("ALTER SYSTEM SET ssl = " + value);
        database.server().kill();
        database.server().restart();
    }

    @Test
    void jobDoesNotFallBackToPlainText() throws IOException {
        try (PostgresServer server = PostgresServer.start();
                SyncFixture bed = new SyncFixture()) {
            Db source = bed.createDatabase("from", "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)");
            PostgresFixture target = PostgresFixture.create(server, "");
            Path certificate = SelfSignedCertificate.create();
            installFile(target, certificate, "server.crt");
            installFile(target, certificate.resolveSibling("key.pem"), "server.key");
            restartWithTls(target, "on");
            bed.createJob(source.getUrl(), target.getTargetConfig(), "- source: t");
            bed.catchUp();

            restartWithTls(target, "off");
            source.executeSql("INSERT INTO t VALUES (2)");
            assertThatThrownBy(bed::catchUp).hasMessageContaining("SSL");
            assertThat(target.queryRows("TABLE t")).containsExactly("1");
        }
    }
}

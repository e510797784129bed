package io.ringshift.worker;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.sandbox.SelfSignedCertificate;
import io.ringshift.worker.http.ServerCertificate;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

class ServerCertificateTest {
    @Test
    void loadsFilesWithTrailingSpaces() throws IOException {
        Path certificate = SelfSignedCertificate.create();
        Path key = certificate.resolveSibling("key.pem");
        for (Path file : List.of(certificate, key)) {
            Files.writeString(file, Files.readString(file).replaceAll("\\R", " \t\r\n"));
        }
        assertThat(ServerCertificate.load(certificate, key).isServer()).isTrue();
    }
}

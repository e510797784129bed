package io.ringshift.sandbox;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;

/** Creates certificates for temporary servers on 127.0.0.1. */
public final class SelfSignedCertificate {
    private static final String STORE_PASSWORD = "temporary";

    private SelfSignedCertificate() {}

    /** Returns a new PEM certificate, with its private key beside it in {@code key.pem}. Both are deleted at exit. */
    public static Path create() {
        return SandboxException.callUnchecked("create a certificate", () -> {
            Path directory = Files.createTempDirectory("ringshift-tls");
            directory.toFile().deleteOnExit();
            Path store = directory.resolve("store.p12");
            List<String> command = new ArrayList<>(List.of(
                    Path.of(System.getProperty("java.home"), "bin", "keytool").toString(),
                    "-keystore",
                    store.toString()));
            command.addAll(List.of(("-genkeypair -alias db -keyalg RSA -dname CN=db -ext san=ip:127.0.0.1 -storepass "
                            + STORE_PASSWORD)
                    .split(" ")));
            if (new ProcessBuilder(command).start().waitFor() != 0) {
                throw new IOException("keytool failed");
            }
            try {
                KeyStore keys = KeyStore.getInstance(store.toFile(), STORE_PASSWORD.toCharArray());
                Files.delete(store);
                writePem(
                        directory.resolve("key.pem"),
                        "PRIVATE KEY",
                        keys.getKey("db", STORE_PASSWORD.toCharArray()).getEncoded());
                return writePem(
                        directory.resolve("ca.pem"),
                        "CERTIFICATE",
                        keys.getCertificate("db").getEncoded());
            } catch (GeneralSecurityException e) {
                throw new IOException(e);
            }
        });
    }

    private static Path writePem(Path file, String label, byte[] bytes) throws IOException {
        file.toFile().deleteOnExit();
        return Files.writeString(
                file,
                "-----BEGIN %s-----\n%s\n-----END %1$s-----\n"
                        .formatted(label, Base64.getMimeEncoder().encodeToString(bytes)));
    }
}

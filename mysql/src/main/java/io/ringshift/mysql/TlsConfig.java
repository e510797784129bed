package io.ringshift.mysql;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.mysql.cj.conf.PropertyDefinitions.SslMode;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Base64;
import java.util.Locale;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The TLS mode and trusted CA certificates for connections to a server.
 *
 * @param mode one of Connector/J's modes
 * @param ca the path of a PEM file of trusted CA certificates; empty for the JVM's trust store
 * @param isDefault whether the URL has no TLS option, so that {@link TlsPinning} applies
 */
public record TlsConfig(String mode, String ca, boolean isDefault) {
    /** The store holds only public certificates, but Java reads none from one without a password. */
    private static final String STORE_PASSWORD = "ringshift";

    private static final String STORE_TYPE = "JKS";
    private static final Pattern PEM = Pattern.compile("-----BEGIN CERTIFICATE-----([^-]*+)-----END CERTIFICATE-----");

    /** Opens a Connector/J connection with the given properties. */
    @FunctionalInterface
    interface Connector {
        Connection connect(Properties tls) throws SQLException;
    }

    /** Parses a URL's TLS options. As with the mysql client, {@code ca} without {@code mode} implies VERIFY_CA. */
    static TlsConfig of(@Nullable String mode, @Nullable String ca) {
        TlsConfig tls = new TlsConfig(
                mode != null ? mode.toUpperCase(Locale.ROOT) : ca == null ? "PREFERRED" : "VERIFY_CA",
                ca == null ? "" : ca,
                mode == null && ca == null);
        if (Arrays.stream(SslMode.values()).noneMatch(known -> known.name().equals(tls.mode))) {
            throw new IllegalArgumentException(
                    "sslMode must be one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA, VERIFY_IDENTITY.");
        }
        if (ca != null && !tls.verifiesCertificate()) {
            throw new IllegalArgumentException("With sslMode=" + tls.mode + ", sslCa would not be used."
                    + " Choose VERIFY_CA or VERIFY_IDENTITY.");
        }
        if (ca != null && !Path.of(ca).isAbsolute()) {
            throw new IllegalArgumentException(
                    "sslCa must be an absolute path, since every operator and application reads it.");
        }
        return tls;
    }

    public boolean verifiesCertificate() {
        return mode.startsWith("VERIFY_");
    }

    Connection connect(Connector connector) throws SQLException {
        Properties properties = new Properties();
        properties.setProperty("sslMode", mode);
        // Without TLS, MySQL's default authentication needs the server's public key. Non-verifying modes trust any
        // server anyway.
        properties.setProperty("allowPublicKeyRetrieval", String.valueOf(!verifiesCertificate()));
        if (ca.isEmpty()) {
            return connector.connect(properties);
        }
        try {
            KeyStore caCertificates = loadCaCertificates();
            // Connector/J reads CA certificates only from a key store, and only through a URL.
            Path store = Files.createTempFile("ringshift-ca", ".jks");
            try {
                try (OutputStream out = Files.newOutputStream(store)) {
                    caCertificates.store(out, STORE_PASSWORD.toCharArray());
                }
                properties.setProperty(
                        "trustCertificateKeyStoreUrl", store.toUri().toString());
                properties.setProperty("trustCertificateKeyStoreType", STORE_TYPE);
                properties.setProperty("trustCertificateKeyStorePassword", STORE_PASSWORD);
                return connector.connect(properties);
            } finally {
                Files.deleteIfExists(store);
            }
        } catch (IOException | GeneralSecurityException e) {
            throw new SQLException(e.getMessage());
        }
    }

    /** Read for each connection, so that a renewed file needs no restart. */
    private KeyStore loadCaCertificates() throws IOException, GeneralSecurityException {
        KeyStore store = KeyStore.getInstance(STORE_TYPE);
        store.load(null, null);
        try {
            // Java's PEM parser fails on a byte order mark, indentation and text between certificates.
            Matcher pem = PEM.matcher(Files.readString(Path.of(ca), ISO_8859_1));
            while (pem.find()) {
                InputStream der =
                        new ByteArrayInputStream(Base64.getMimeDecoder().decode(pem.group(1)));
                store.setCertificateEntry(
                        "ca " + store.size(),
                        CertificateFactory.getInstance("X.509").generateCertificate(der));
            }
        } catch (IOException e) {
            throw new IOException("The sslCa file " + ca + " cannot be read. Copy it to this machine", e);
        } catch (CertificateException | IllegalArgumentException e) {
            throw new CertificateException("The sslCa file " + ca + " contains a malformed certificate", e);
        }
        if (store.size() == 0) {
            throw new CertificateException("The sslCa file " + ca + " contains no certificate in PEM format");
        }
        return store;
    }
}

package io.ringshift.worker.http;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Optional;
import org.apache.zookeeper.util.PemReader;

/** Loads the certificate chain and private key with which a server accepts TLS connections. */
public final class ServerCertificate {
    private ServerCertificate() {}

    /**
     * Returns a TLS context, or throws a usage error that names the unusable file.
     *
     * @param certificateFile a PEM file with the server's certificate, followed by any intermediate ones
     * @param keyFile a PEM file with the certificate's unencrypted PKCS #8 key, RSA or EC
     */
    public static SslContext load(Path certificateFile, Path keyFile) {
        try {
            List<X509Certificate> chain = PemReader.readCertificateChain(readPem(certificateFile));
            if (chain.isEmpty()) {
                throw RingshiftException.usage(
                        ErrorCode.TLS_ERROR, "--tls-cert " + certificateFile + " contains no PEM certificate.");
            }
            PrivateKey key = PemReader.loadPrivateKey(readPem(keyFile), Optional.empty());
            if (!isKeyPair(key, chain.get(0).getPublicKey())) {
                throw RingshiftException.usage(
                        ErrorCode.TLS_ERROR,
                        "--tls-key " + keyFile + " is not the key of the first certificate in " + certificateFile
                                + ".");
            }
            return SslContextBuilder.forServer(key, chain).build();
        } catch (IOException | GeneralSecurityException | IllegalArgumentException e) {
            throw RingshiftException.usage(
                    ErrorCode.TLS_ERROR,
                    "Cannot load --tls-cert " + certificateFile + " and --tls-key " + keyFile
                            + ": " + e.getMessage() + ". Both must be PEM files, with an unencrypted PKCS #8 key"
                            + " ('openssl pkcs8 -topk8 -nocrypt' converts one).");
        }
    }

    private static String readPem(Path file) {
        try {
            // The parser allows no space after a PEM header, which text that was copied from a terminal often has.
            return Files.readString(file, ISO_8859_1).replaceAll("(?m)[ \\t]+$", "");
        } catch (IOException e) {
            throw RingshiftException.usage(
                    ErrorCode.IO_ERROR,
                    "Cannot read the TLS file " + file + " (" + e.getClass().getSimpleName() + ").");
        }
    }

    private static boolean isKeyPair(PrivateKey privateKey, PublicKey publicKey) throws GeneralSecurityException {
        if (!privateKey.getAlgorithm().equals(publicKey.getAlgorithm())) {
            return false;
        }
        Signature signature =
                Signature.getInstance(privateKey.getAlgorithm().equals("EC") ? "SHA256withECDSA" : "SHA256withRSA");
        signature.initSign(privateKey);
        byte[] signed = signature.sign();
        signature.initVerify(publicKey);
        return signature.verify(signed);
    }
}

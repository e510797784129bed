package io.ringshift.proxy.login;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Suppliers;
import com.google.common.hash.Hashing;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.Base64;
import java.util.function.Supplier;
import javax.crypto.Cipher;
import org.jspecify.annotations.Nullable;

/** The cryptography of {@code caching_sha2_password}. */
public final class Sha2Authentication {
    public static final String PLUGIN_NAME = "caching_sha2_password";
    public static final int NONCE_LENGTH = 20;

    private static final SecureRandom RANDOM = new SecureRandom();
    private static final Supplier<KeyPair> KEY_PAIR = Suppliers.memoize(Sha2Authentication::generateKeyPair);

    private Sha2Authentication() {}

    /** Returns printable characters, because clients treat the nonce as a string. */
    public static byte[] generateNonce() {
        byte[] nonce = new byte[NONCE_LENGTH];
        for (int i = 0; i < nonce.length; i++) {
            nonce[i] = (byte) RANDOM.nextInt('%', '~');
        }
        return nonce;
    }

    /** Whether {@code scramble} proves that the client knows {@code password}. */
    static boolean isValidScramble(byte[] scramble, byte[] nonce, String password) {
        byte[] digest = Hashing.sha256().hashString(password, UTF_8).asBytes();
        byte[] mask = Hashing.sha256()
                .newHasher()
                .putBytes(Hashing.sha256().hashBytes(digest).asBytes())
                .putBytes(nonce)
                .hash()
                .asBytes();
        return MessageDigest.isEqual(scramble, xor(digest, mask));
    }

    private static byte[] xor(byte[] bytes, byte[] repeatedMask) {
        byte[] result = new byte[bytes.length];
        for (int i = 0; i < result.length; i++) {
            result[i] = (byte) (bytes[i] ^ repeatedMask[i % repeatedMask.length]);
        }
        return result;
    }

    private static KeyPair generateKeyPair() {
        try {
            KeyPairGenerator generator = KeyPairGenerator.getInstance("RSA");
            generator.initialize(2048);
            return generator.generateKeyPair();
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Returns the key with which a client without TLS encrypts its password. */
    public static byte[] getPublicKeyPem() {
        String encoded = Base64.getMimeEncoder(64, new byte[] {'\n'})
                .encodeToString(KEY_PAIR.get().getPublic().getEncoded());
        return ("-----BEGIN PUBLIC KEY-----\n" + encoded + "\n-----END PUBLIC KEY-----\n").getBytes(US_ASCII);
    }

    /** Returns the password with its terminating zero, or null if it was not encrypted with {@link #getPublicKeyPem}. */
    public static byte @Nullable [] decryptPassword(byte[] encrypted, byte[] nonce) {
        try {
            Cipher cipher = Cipher.getInstance("RSA/ECB/OAEPWithSHA-1AndMGF1Padding");
            cipher.init(Cipher.DECRYPT_MODE, KEY_PAIR.get().getPrivate());
            return xor(cipher.doFinal(encrypted), nonce);
        } catch (GeneralSecurityException e) {
            return null;
        }
    }
}

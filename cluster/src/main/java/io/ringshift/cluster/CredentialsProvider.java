package io.ringshift.cluster;

import com.google.common.base.CharMatcher;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.Shard;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/** Finds the operator's password for a shard, in the file or variable that the shard names. */
public final class CredentialsProvider {
    public static final String DEFAULT_VARIABLE = "RINGSHIFT_PASSWORD";

    private final Map<String, String> environment;

    public CredentialsProvider(Map<String, String> environment) {
        this.environment = Map.copyOf(environment);
    }

    public Credentials readCredentials(Shard shard) {
        return new Credentials(MysqlUrl.parse(shard.url()).user(), readPassword(shard));
    }

    public String readPassword(Shard shard) {
        String file = shard.passwordFile();
        if (file != null) {
            try {
                String firstLine =
                        Files.readString(Path.of(file)).lines().findFirst().orElse("");
                return CharMatcher.is('\uFEFF').trimLeadingFrom(firstLine);
            } catch (IOException e) {
                throw RingshiftException.usage(
                        ErrorCode.CREDENTIALS_MISSING,
                        "The password file " + file + " of shard " + shard.name()
                                + " cannot be read. Create it on this machine, as UTF-8 with the password on its first line.");
            }
        }
        String variable = shard.passwordEnv();
        if (variable == null) {
            return environment.getOrDefault(DEFAULT_VARIABLE, "");
        }
        String password = environment.get(variable);
        if (password == null) {
            throw RingshiftException.usage(
                    ErrorCode.CREDENTIALS_MISSING,
                    "Shard " + shard.name() + " reads its password from " + variable + ", which is not set. Set it.");
        }
        return password;
    }
}

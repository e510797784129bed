package io.ringshift.connectors.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import com.google.common.base.Throwables;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.config.SaslConfigs;
import org.apache.kafka.common.config.types.Password;
import org.apache.kafka.common.security.JaasContext;
import org.apache.kafka.common.utils.Utils;
import org.jspecify.annotations.Nullable;

/** The properties of Kafka's clients. The user's can hold passwords, so no message may repeat them. */
final class KafkaClientConfig {
    private static final int MAX_FILE_BYTES = 1 << 20;
    private static final Pattern SECRET = Pattern.compile("(?i)password|secret|token|jaas|\\.key$");
    private static final Map<String, Object> DEFAULTS = Map.ofEntries(
            Map.entry("client.id", "ringshift-sync"),
            Map.entry("batch.size", 256 << 10),
            Map.entry("linger.ms", 20),
            // The topic's own limit decides.
            Map.entry("max.request.size", 32 << 20),
            Map.entry("buffer.memory", 33 << 20),
            Map.entry("max.block.ms", 30_000),
            Map.entry("default.api.timeout.ms", 30_000),
            Map.entry("fetch.max.bytes", 16 << 20),
            Map.entry("fetch.max.wait.ms", 50),
            Map.entry("max.poll.records", 5000));

    private final String brokers;
    private final @Nullable String file;
    private final Map<String, String> userProperties = new HashMap<>();

    KafkaClientConfig(String brokers, @Nullable String file) {
        this.brokers = brokers;
        this.file = file;
        if (file != null) {
            Properties read = read(file);
            read.stringPropertyNames()
                    .forEach(name ->
                            userProperties.put(name, read.getProperty(name).strip()));
        }
    }

    private static Properties read(String file) {
        try (InputStream in = Files.newInputStream(Path.of(file))) {
            byte[] bytes = in.readNBytes(MAX_FILE_BYTES + 1);
            if (bytes.length > MAX_FILE_BYTES) {
                throw RingshiftException.usage(ErrorCode.LIMIT_EXCEEDED, file + " (to-config) is larger than 1 MiB.");
            }
            Properties properties = new Properties();
            properties.load(new StringReader(new String(bytes, UTF_8).replaceFirst("^\uFEFF", "")));
            return properties;
        } catch (IOException | IllegalArgumentException e) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_FILE,
                    file
                            + " (to-config) cannot be read as a properties file. It must exist on every host"
                            + " that runs the job.");
        }
    }

    /** Creates a client. The job's guarantees depend on the {@code fixed} properties, so they override the user's. */
    <T> T createClient(Map<String, ?> fixed, Function<Map<String, Object>, T> create) {
        Map<String, Object> merged = new HashMap<>(DEFAULTS);
        merged.putAll(userProperties);
        merged.putAll(fixed);
        merged.put("bootstrap.servers", brokers);
        merged.remove("group.id");
        try {
            return create.apply(merged);
        } catch (KafkaException | IllegalArgumentException e) {
            if (Splitter.on(',').splitToStream(brokers).noneMatch(KafkaClientConfig::isResolvable)) {
                throw RingshiftException.failed(
                        ErrorCode.SERVER_UNAVAILABLE,
                        "Cannot resolve any Kafka broker hostname in " + brokers + ".",
                        new IOException());
            }
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "The Kafka client rejected its properties" + (file == null ? "" : " in " + file) + ": "
                            + describeRejection(e));
        }
    }

    private static boolean isResolvable(String broker) {
        return !new InetSocketAddress(Utils.getHost(broker), 0).isUnresolved();
    }

    /** Whether the properties need a JAAS configuration, and Kafka cannot load it. */
    private boolean hasInvalidJaasConfig() {
        if (!userProperties
                .getOrDefault("security.protocol", "")
                .toUpperCase(Locale.ROOT)
                .startsWith("SASL")) {
            return false;
        }
        String jaasConfig = userProperties.get(SaslConfigs.SASL_JAAS_CONFIG);
        try {
            JaasContext.loadClientContext(
                    jaasConfig == null ? Map.of() : Map.of(SaslConfigs.SASL_JAAS_CONFIG, new Password(jaasConfig)));
            return false;
        } catch (KafkaException | IllegalArgumentException | SecurityException e) {
            return true;
        }
    }

    private String describeRejection(RuntimeException error) {
        // The JAAS parser's message quotes the word at which it stopped, which can be part of a password.
        if (hasInvalidJaasConfig()) {
            return "sasl.jaas.config is missing or malformed.";
        }
        String masked = String.valueOf(Throwables.getRootCause(error).getMessage());
        for (Map.Entry<String, String> property : userProperties.entrySet()) {
            if (SECRET.matcher(property.getKey()).find() && !property.getValue().isEmpty()) {
                masked = masked.replace(property.getValue(), "***");
            }
        }
        return masked;
    }
}

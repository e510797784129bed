package io.ringshift.connectors.kafka;

import com.google.common.base.Splitter;
import java.net.URL;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A {@code kafka://} URL.
 *
 * @param brokers as {@code bootstrap.servers} takes them
 * @param prefix the prefix of the topic names; null if the URL has none
 */
public record KafkaUrl(String brokers, @Nullable String prefix) {
    private static final Pattern URL = Pattern.compile("(?i)kafka://([^/]+)(?:/(\\w[\\w.-]{0,99})?)?");
    private static final Pattern BROKER = Pattern.compile("(?:[\\w.-]+|\\[[\\p{XDigit}:.]+]):([1-9]\\d{0,4})");
    private static final int MAX_PORT = 65_535;

    /** Throws {@link IllegalArgumentException} without repeating the URL, in which someone may have put a secret. */
    public static KafkaUrl parse(String url) {
        Matcher parts = URL.matcher(url);
        if (!parts.matches() || !Splitter.on(',').splitToStream(parts.group(1)).allMatch(KafkaUrl::isBroker)) {
            throw new IllegalArgumentException(
                    "expected kafka://HOST:PORT[,HOST:PORT][/TOPIC-PREFIX], with a prefix of up to 100 letters, digits, '_', '-' and '.'."
                            + " Put client properties in the to-config file.");
        }
        return new KafkaUrl(parts.group(1), parts.group(2));
    }

    private static boolean isBroker(String address) {
        Matcher broker = BROKER.matcher(address);
        return broker.matches() && Integer.parseInt(broker.group(1)) <= MAX_PORT;
    }
}

package io.ringshift.proxy.login;

import com.google.common.net.InetAddresses;
import com.google.common.primitives.Ints;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The host part of a MySQL account's name. */
record HostPattern(String pattern) {
    private static final int IPV4_BIT_COUNT = 32;
    private static final Pattern NETWORK = Pattern.compile("([0-9.]+)/([0-9.]+)");

    /** Whether a server would let a client at {@code address} use the account. */
    boolean matches(InetAddress address) {
        Matcher network = NETWORK.matcher(pattern);
        if (network.matches()) {
            int mask = network.group(2).contains(".")
                    ? parseIpv4(network.group(2))
                    : (int) (-1L << (IPV4_BIT_COUNT - Integer.parseInt(network.group(2))));
            return address instanceof Inet4Address
                    && (Ints.fromByteArray(address.getAddress()) & mask) == parseIpv4(network.group(1));
        }
        if (pattern.isEmpty() || pattern.equals("%") || matchesText(InetAddresses.toAddrString(address))) {
            return true;
        }
        // Java returns the name of an address only if that name resolves to the address again. MySQL ignores a name
        // that
        // imitates an address, such as 10.0.0.example.com.
        String name = address.isLoopbackAddress() ? "localhost" : address.getCanonicalHostName();
        return !name.matches("[0-9]+\\..*") && matchesText(name);
    }

    private static int parseIpv4(String text) {
        return Ints.fromByteArray(InetAddresses.forString(text).getAddress());
    }

    private boolean matchesText(String text) {
        String regex = pattern.chars()
                .mapToObj(character ->
                        character == '%' ? ".*" : character == '_' ? "." : Pattern.quote(Character.toString(character)))
                .collect(Collectors.joining());
        return Pattern.compile(regex, Pattern.CASE_INSENSITIVE).matcher(text).matches();
    }
}

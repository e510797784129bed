package io.ringshift.proxy.login;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.net.InetAddresses;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HostPatternTest {
    /** No case needs a reverse lookup. */
    @ParameterizedTest
    @CsvSource({
        "%, 10.0.0.1, true",
        "'', 10.0.0.1, true",
        "10.0.%, 10.0.7.1, true",
        "10.0.0._, 10.0.0.7, true",
        "127.0.0._, 127.0.0.17, false",
        "127.0.0.1, 127.0.0.11, false",
        "127.0.0.1, 127.0.0.1, true",
        "10.0.%, 127.0.0.1, false",
        "LocalHost, 127.0.0.1, true",
        "localhost, ::1, true",
        "::1, ::1, true",
        "local.ost, 127.0.0.1, false",
        "10.1.0.0/255.255.0.0, 10.1.200.3, true",
        "10.1.0.0/255.255.0.0, 10.2.0.3, false",
        "192.168.4.0/22, 192.168.7.255, true",
        "192.168.4.0/22, 192.168.8.0, false",
        "10.0.0.1/32, 10.0.0.1, true",
        "0.0.0.0/0, 200.0.0.1, true",
        "0.0.0.0/0, ::1, false"
    })
    void matchesAsAServerDoes(String pattern, String address, boolean expected) {
        assertThat(new HostPattern(pattern).matches(InetAddresses.forString(address)))
                .isEqualTo(expected);
    }
}

package io.ringshift.mysql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class EndpointTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            mysql://u@db/shop                                         | db:3306    | shop | PREFERRED       | ''
            ' MySQL://u@[::1]:3307/a%20b?ssl-mode=required '          | [::1]:3307 | a b  | REQUIRED        | ''
            mysql://u@db/shop?sslCa=/etc/my%20ca.pem                  | db:3306    | shop | VERIFY_CA       | /etc/my ca.pem
            mysql://u@db/shop?sslCa=/ca.pem&sslMode=verify_identity   | db:3306    | shop | VERIFY_IDENTITY | /ca.pem
            """)
    void parsesUrl(String url, String address, String database, String mode, String ca) {
        MysqlUrl endpoint = MysqlUrl.parse(url);

        assertThat(endpoint.getAddress()).isEqualTo(address);
        assertThat(endpoint.database()).isEqualTo(database);
        assertThat(endpoint.tls()).extracting(TlsConfig::mode, TlsConfig::ca).containsExactly(mode, ca);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            mysql://u:hunter2@db/shop                                 | password
            mysql://u@db/shop?password=hunter2                        | password
            mysql://u@db/shop?secret=hunter2                          | has the form
            mysql://u@db:70000/shop                                   | port
            mysql://u@db/shop?sslMode=always                          | sslMode must be one of
            mysql://u@db/shop?sslMode=REQUIRED&sslCa=/ca.pem          | would not be used
            mysql://u@db/shop?sslCa=ca.pem                            | absolute
            mysql://u@db/shop?sslMode=VERIFY_CA&sslMode=DISABLED      | has the form
            mysql://u@db/shop&sslMode=VERIFY_CA                       | has the form
            """)
    void rejectsInvalidUrlWithoutEchoingIt(String url, String cause) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> MysqlUrl.parse(url))
                .withMessageContaining(cause)
                .withMessageNotContaining("hunter2");
    }
}

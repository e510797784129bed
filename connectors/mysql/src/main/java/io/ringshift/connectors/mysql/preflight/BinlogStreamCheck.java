package io.ringshift.connectors.mysql.preflight;

import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.binlog.BinlogPosition;
import io.ringshift.connectors.mysql.binlog.BinlogReader;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.Credentials;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.MysqlUrl;
import java.io.IOException;
import java.util.Optional;

/** The server sends its binlog to the account. A proxy or a limit of the account can prevent that with every setting right. */
public final class BinlogStreamCheck {

    private BinlogStreamCheck() {}

    /** For a server that has passed the checks of its settings and privileges. */
    public static Optional<ValidationIssue> check(AdminConnection session, ServerVariables server, Credentials login) {
        BinlogPosition start =
                BinlogPosition.startOf(BinlogPosition.readCurrent(session).file());
        try {
            BinlogReader.probe(
                    session.getServerLabel(), MysqlUrl.parse(server.shard().url()), login, start);
            return Optional.empty();
        } catch (IOException | MysqlException e) {
            return Optional.of(ValidationIssue.blocksMove(
                    "A binlog stream cannot be opened ("
                            + (e instanceof MysqlException mysql ? mysql.getMessageWithoutRemedy() : e.getMessage())
                            + ").",
                    "Point the URL at the server itself, not at a proxy, and let the account open more connections."));
        }
    }
}

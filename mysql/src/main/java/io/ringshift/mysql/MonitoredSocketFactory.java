package io.ringshift.mysql;

import com.mysql.cj.conf.PropertySet;
import com.mysql.cj.protocol.StandardSocketFactory;
import java.net.Socket;
import java.util.Objects;

/** Makes Connector/J use a {@link MonitoredSocket}. It is public only because Connector/J creates it by name. */
public final class MonitoredSocketFactory extends StandardSocketFactory {
    private static final ThreadLocal<MonitoredSocket> LAST_SOCKET = new ThreadLocal<>();

    @Override
    protected Socket createSocket(PropertySet properties) {
        MonitoredSocket socket = new MonitoredSocket();
        LAST_SOCKET.set(socket);
        return socket;
    }

    /** The socket of the connection that this thread has just opened. */
    static MonitoredSocket takeLastSocket() {
        MonitoredSocket socket = Objects.requireNonNull(LAST_SOCKET.get());
        LAST_SOCKET.remove();
        return socket;
    }
}

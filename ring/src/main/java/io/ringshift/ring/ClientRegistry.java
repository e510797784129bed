package io.ringshift.ring;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.api.CuratorEvent;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.KeeperException.Code;
import org.apache.zookeeper.Watcher;

/** Stores each running client's status in an ephemeral znode. */
public final class ClientRegistry {
    private static final int REPLY_TIMEOUT_SECONDS = 8;

    private final RingStore store;

    public ClientRegistry(RingStore store) {
        this.store = store;
    }

    public void publish(ClientStatus status) {
        byte[] data = status.toJson().getBytes(UTF_8);
        store.call(zk -> {
            try {
                return zk.setData().forPath(getPath(status.id()), data);
            } catch (KeeperException.NoNodeException e) {
                return zk.create()
                        .orSetData()
                        .creatingParentsIfNeeded()
                        .withMode(CreateMode.EPHEMERAL)
                        .forPath(getPath(status.id()), data);
            }
        });
    }

    /**
     * The statuses of those clients that have one. {@code watcher} is called once for each that changes or ends. The
     * requests are sent together, since a freeze has no time for a round trip per client.
     */
    public List<ClientStatus> readAndWatch(Collection<String> clients, Watcher watcher) {
        return store.call(zk -> {
            BlockingQueue<CuratorEvent> replies = new LinkedBlockingQueue<>();
            for (String client : clients) {
                zk.getData()
                        .usingWatcher(watcher)
                        .inBackground((ignored, reply) -> replies.add(reply))
                        .forPath(getPath(client));
            }
            List<ClientStatus> statuses = new ArrayList<>();
            for (int i = 0; i < clients.size(); i++) {
                CuratorEvent reply = replies.poll(REPLY_TIMEOUT_SECONDS, TimeUnit.SECONDS);
                Code code = reply == null ? Code.CONNECTIONLOSS : Code.get(reply.getResultCode());
                if (reply != null && code == Code.OK) {
                    statuses.add(ClientStatus.fromJson(new String(reply.getData(), UTF_8)));
                } else if (code != Code.NONODE) {
                    throw KeeperException.create(code);
                }
            }
            return statuses;
        });
    }

    /** Removes a client's status, without waiting for ZooKeeper. */
    public void unregister(String client) {
        store.deleteInBackground(getPath(client));
    }

    public int countClients() {
        return store.children("clients").size();
    }

    public List<ClientStatus> readAll() {
        return store.children("clients").stream()
                .sorted()
                .flatMap(client -> store.readText(getPath(client)).map(ClientStatus::fromJson).stream())
                .toList();
    }

    /** The reports of past and running clients that have not been dismissed. */
    public StatementReports.Listing readReports() {
        return new StatementReports(store).readAll(readAll());
    }

    private String getPath(String client) {
        return store.path("clients/" + client);
    }
}

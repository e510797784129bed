package io.ringshift.ring;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.data.ACL;

/** Sets ACLs that restrict a cluster's znodes to its operators and applications, or removes the restriction. */
public final class ClusterAclManager {
    /** Where running processes keep their ephemeral nodes. */
    private static final List<String> EPHEMERAL_PARENTS = List.of("clients", "relays", "runners", "members");

    private final RingStore store;

    /** The names of the logins that a secured cluster admits. */
    public record AuthorizedLogins(List<String> operators, List<String> applications) {}

    public ClusterAclManager(RingStore store) {
        this.store = store;
    }

    /** Returns the authorized logins, or empty if the cluster is not secured. */
    public Optional<AuthorizedLogins> readAuthorizedLogins() {
        return AclRoles.of(store)
                .map(roles ->
                        new AuthorizedLogins(toLoginNames(roles.operators()), toLoginNames(roles.applications())));
    }

    private static List<String> toLoginNames(List<String> identities) {
        return identities.stream().map(identity -> identity.split(":", 2)[0]).toList();
    }

    /**
     * Authorizes only this process's login and {@code otherOperators} as operators, and {@code applications} as
     * applications. The cluster need not exist yet. If the call is interrupted, run it again.
     */
    public void secure(List<ZooKeeperLogin> otherOperators, List<ZooKeeperLogin> applications) {
        ZooKeeperLogin ownLogin = store.access().login();
        if (ownLogin == null) {
            throw RingshiftException.usage(
                    ErrorCode.CREDENTIALS_MISSING,
                    "Securing a cluster requires the operator's own login. Set RINGSHIFT_ZK_LOGIN_FILE.");
        }
        AclRoles roles = new AclRoles(
                toIdentities(Stream.concat(Stream.of(ownLogin), otherOperators.stream())),
                toIdentities(applications.stream()));
        if (roles.applications().stream().anyMatch(roles.operators()::contains)) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_ARGUMENT,
                    "An application must not use an operator's login, which can change the topology."
                            + " Create a separate login for the application.");
        }
        if (readAuthorizedLogins().isEmpty()) {
            requireRunningProcessesAuthorized(roles);
        }
        // Store the roles first, so that a new znode that the traversal misses is created with the correct ACL.
        store.putText(store.path(AclRoles.NODE), roles.toJson());
        applyRoles(roles);
        clearFreeze();
    }

    /** Gives every node the ACL that the stored {@code roles} require. */
    void applyRoles(AclRoles roles) {
        AclRoles.SUBTREE_PERMISSIONS.keySet().forEach(node -> store.writeText(store.path(node), "", null));
        setAllAcls(roles::buildAcl);
    }

    public void open() {
        store.deleteNode(store.path(AclRoles.NODE));
        setAllAcls(node -> ZooDefs.Ids.OPEN_ACL_UNSAFE);
    }

    private static List<String> toIdentities(Stream<ZooKeeperLogin> logins) {
        return logins.map(ZooKeeperLogin::getIdentity).distinct().toList();
    }

    private void requireRunningProcessesAuthorized(AclRoles roles) {
        Set<String> authorized = Stream.concat(roles.operators().stream(), roles.applications().stream())
                .collect(Collectors.toSet());
        List<String> unauthorizedNodes = new ArrayList<>();
        for (String parent : EPHEMERAL_PARENTS) {
            for (String child : store.children(parent)) {
                String node = parent + "/" + child;
                if (readAcl(node)
                        .filter(acl -> !containsAnyIdentity(acl, authorized))
                        .isPresent()) {
                    unauthorizedNodes.add(node);
                }
            }
        }
        if (!unauthorizedNodes.isEmpty()) {
            String first = new ClientRegistry(store)
                    .readAll().stream()
                            .filter(client -> unauthorizedNodes.contains("clients/" + client.id()))
                            .map(client -> "the client " + client.process())
                            .findFirst()
                            .orElse(unauthorizedNodes.get(0));
            throw RingshiftException.refused(
                    ErrorCode.CLIENT_NOT_READY,
                    "Running processes that have none of these logins would lose access, such as " + first
                            + ". Restart them with their login first. Nothing was changed.");
        }
    }

    private static boolean containsAnyIdentity(List<ACL> acl, Set<String> identities) {
        return acl.stream().map(ACL::getId).anyMatch(id -> identities.contains(id.getId()));
    }

    /** Repeats until no ACL changes, since another process may be creating a znode with an ACL that it read earlier. */
    private void setAllAcls(Function<String, List<ACL>> aclProvider) {
        boolean changed = true;
        while (changed) {
            changed = setAclRecursively("", aclProvider);
        }
    }

    private boolean setAclRecursively(String node, Function<String, List<ACL>> aclProvider) {
        List<ACL> acl = aclProvider.apply(node);
        boolean changed =
                readAcl(node).filter(currentAcl -> !currentAcl.equals(acl)).isPresent()
                        && store.ifPresent(zk -> zk.setACL().withACL(acl).forPath(getPath(node)))
                                .isPresent();
        for (String child : listChildren(node)) {
            changed |= setAclRecursively(node.isEmpty() ? child : node + "/" + child, aclProvider);
        }
        return changed;
    }

    private List<String> listChildren(String node) {
        return store.ifPresent(zk -> zk.getChildren().forPath(getPath(node))).orElse(List.of());
    }

    private Optional<List<ACL>> readAcl(String node) {
        return store.ifPresent(zk -> zk.getACL().forPath(getPath(node)));
    }

    private String getPath(String node) {
        return store.path(node).replaceFirst("/$", "");
    }

    /**
     * Clears any freeze: applications can no longer clear one that an unauthenticated rebalance process left. Any
     * process may safely end a freeze.
     */
    private void clearFreeze() {
        if (store.find().isPresent()) {
            store.update(current -> current.getFreeze() == null ? current : current.next(draft -> draft.freeze(null)));
        }
    }
}

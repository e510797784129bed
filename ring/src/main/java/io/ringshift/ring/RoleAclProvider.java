package io.ringshift.ring;

import java.util.ArrayList;
import java.util.List;
import org.apache.curator.framework.api.ACLProvider;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.data.ACL;

/**
 * Provides the ACL that the cluster's {@link AclRoles} require for each znode that an authenticated process creates. The
 * roles are read on every call, so that a process that outlives a change of logins creates no znode with the old ones.
 */
final class RoleAclProvider implements ACLProvider {
    private final RingStore store;
    private final ZooKeeperLogin login;

    RoleAclProvider(RingStore store, ZooKeeperLogin login) {
        this.store = store;
        this.login = login;
    }

    @Override
    public List<ACL> getDefaultAcl() {
        return ZooDefs.Ids.CREATOR_ALL_ACL;
    }

    @Override
    public List<ACL> getAclForPath(String path) {
        String root = store.path("");
        if (!(path + "/").startsWith(root)) {
            // All clusters share their parent, and rights on it reach no node that has children.
            return ZooDefs.Ids.OPEN_ACL_UNSAFE;
        }
        String node = path.length() < root.length() ? "" : path.substring(root.length());
        return AclRoles.of(store).map(roles -> roles.buildAcl(node)).orElseGet(this::createOpenAclWithIdentity);
    }

    /** The second entry grants nothing more, but shows which login a running process has. */
    private List<ACL> createOpenAclWithIdentity() {
        List<ACL> acl = new ArrayList<>(ZooDefs.Ids.OPEN_ACL_UNSAFE);
        acl.add(AclRoles.createAclEntry(ZooDefs.Perms.READ, login.getIdentity()));
        return acl;
    }
}

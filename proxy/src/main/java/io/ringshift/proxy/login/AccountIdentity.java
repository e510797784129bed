package io.ringshift.proxy.login;

/** The account that the home shard selects for a user name when the proxy connects, and its rights over other sessions. */
record AccountIdentity(HostPattern host, boolean maySeeAllSessions, boolean mayKillAllSessions) {}

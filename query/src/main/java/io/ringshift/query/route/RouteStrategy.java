package io.ringshift.query.route;

/** A restriction on how a SELECT, UPDATE or DELETE is routed. */
public enum RouteStrategy {
    CHEAPEST,
    /** For a statement whose key lookup has found several keys. */
    WITHOUT_KEY_LOOKUP,
    /** For a query that must read and lock the home shard's rows of a broadcast table, and not a copy's. */
    GATHER
}

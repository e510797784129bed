package io.ringshift.admin;

import io.ringshift.ring.Topology;

/** The topology after a removal, and whether the object {@code existed} before it. */
public record Removal(Topology topology, boolean existed) {}

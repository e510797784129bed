package io.ringshift.replication.job;

import java.util.List;
import java.util.Locale;

/** An endpoint as the job's file names it, whichever direction the job replicates in. */
public enum EndpointRole {
    SOURCE,
    TARGET;

    /** Returns the prefix of the names of the endpoint's servers. */
    public String getLabel() {
        return name().toLowerCase(Locale.ROOT);
    }

    public EndpointRole getOpposite() {
        return this == SOURCE ? TARGET : SOURCE;
    }

    public EndpointConfig getConfig(SyncSpec spec) {
        return this == SOURCE ? spec.from() : spec.to();
    }

    /** Returns the names or patterns of the job's tables on this endpoint. */
    public List<String> getTablePatterns(SyncSpec spec) {
        return spec.tables().stream()
                .map(table -> this == SOURCE || table.target() == null ? table.source() : table.target())
                .toList();
    }
}

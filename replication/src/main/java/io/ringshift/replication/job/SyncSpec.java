package io.ringshift.replication.job;

import io.ringshift.ring.VersionedJson;
import java.util.List;
import java.util.stream.Stream;

/** The parsed specification of a sync job. */
public record SyncSpec(String name, EndpointConfig from, EndpointConfig to, List<TableSpec> tables, boolean twoWay) {
    public SyncSpec {
        tables = List.copyOf(tables);
    }

    /** Whether it moves tables of the cluster to other tables of the cluster. */
    public boolean isWithinCluster() {
        return from.kind() == EndpointConfig.Kind.CLUSTER && to.kind() == EndpointConfig.Kind.CLUSTER;
    }

    /** The names or patterns of all its sources and targets. */
    public List<String> getTableNames() {
        return tables.stream()
                .flatMap(table -> Stream.concat(Stream.of(table.source()), Stream.ofNullable(table.target())))
                .toList();
    }

    /** Whether the two differ only in what can change under a job that has begun. */
    public boolean hasSameEndpoints(SyncSpec other) {
        return from.kind() == other.from.kind()
                && from.urls().size() == other.from.urls().size()
                && to.kind() == other.to.kind()
                && to.urls().equals(other.to.urls())
                && twoWay == other.twoWay;
    }

    VersionedJson toDocument() {
        return new VersionedJson()
                .put("name", name)
                .put("from", from.toDocument())
                .put("to", to.toDocument())
                .put("tables", tables.stream().map(TableSpec::toDocument).toList())
                .put("twoWay", twoWay);
    }

    static SyncSpec from(VersionedJson spec) {
        return new SyncSpec(
                spec.getString("name"),
                EndpointConfig.from(spec.getObject("from")),
                EndpointConfig.from(spec.getObject("to")),
                spec.getList("tables", TableSpec::from),
                spec.getBoolean("twoWay"));
    }
}

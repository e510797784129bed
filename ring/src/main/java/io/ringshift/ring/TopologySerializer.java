package io.ringshift.ring;

import com.google.common.collect.ImmutableMap;
import java.math.BigInteger;
import java.util.List;
import java.util.Map;

/** The stored form of a topology. */
final class TopologySerializer {
    static final int VERSION = 5;

    private TopologySerializer() {}

    static VersionedJson write(TopologyBuilder topology) {

        return VersionedJson.ofFormat(getRequiredVersion(topology))
                .put("cluster", topology.clusterId)
                .put("epoch", topology.epoch)
                .put("layoutEpoch", topology.layoutEpoch)
                .put("schemaEpoch", topology.schemaEpoch == 0 ? null : topology.schemaEpoch)
                .putObject("schemaChange", topology.schemaChange, TopologySerializer::write)
                .put("split", topology.split)
                .put("home", topology.home)
                .putList("shards", topology.shards.values(), TopologySerializer::write)
                .putList("tables", topology.tables.values(), TopologySerializer::write)
                .putUnlessEmpty("storedNames", writeStoredNames(topology.storedNames))
                .putObject("pendingRename", topology.pendingRename, TableRename::toDocument)
                .putUnlessEmpty(
                        "replicas",
                        topology.replicas.stream().map(ReadReplica::toDocument).toList())
                .putUnlessEmpty(
                        "rules",
                        topology.rules.values().stream()
                                .map(StatementRule::toDocument)
                                .toList())
                .putObject("shadow", topology.shadow, ShadowReadConfig::toDocument)
                .putObject("job", topology.job, TopologySerializer::write)
                .putObject(
                        "freeze",
                        topology.freeze,
                        freeze -> new VersionedJson()
                                .put("slots", freeze.slots().toString())
                                .put("budgetMillis", freeze.timeoutMillis()));
    }

    static List<VersionedJson> writeStoredNames(Map<String, String> storedNames) {
        return storedNames.entrySet().stream()
                .map(entry -> new VersionedJson().put("name", entry.getKey()).put("stored", entry.getValue()))
                .toList();
    }

    static Map<String, String> readStoredNames(VersionedJson parent) {
        return ImmutableMap.copyOf(parent.getOptionalList(
                "storedNames", entry -> Map.entry(entry.getString("name"), entry.getString("stored"))));
    }

    /** The lowest version is written, since a release that cannot read it would treat a table wrongly. */
    private static int getRequiredVersion(TopologyBuilder topology) {
        int minVersion = topology.pendingRename != null ? 5 : topology.storedNames.isEmpty() ? 1 : 4;
        return topology.tables.values().stream()
                .mapToInt(TopologySerializer::getRequiredVersion)
                .reduce(minVersion, Math::max);
    }

    private static int getRequiredVersion(TableRule table) {
        if (table.isSharded() && table.requireShardKey().collation() != null) {
            return 5;
        }
        return table.isInternal() || table.derivedTableSpec() != null || table.slotId() != null
                ? 3
                : table.layout() != null ? 2 : 1;
    }

    private static VersionedJson write(Shard shard) {
        return new VersionedJson()
                .put("name", shard.name())
                .put("url", shard.url())
                .put("weight", shard.weight())
                .put("suffix", shard.suffix())
                .put("passwordEnv", shard.passwordEnv())
                .put("passwordFile", shard.passwordFile())
                .put("slots", shard.slots().toString());
    }

    private static VersionedJson write(TableRule table) {
        return new VersionedJson()
                .put("name", table.name())
                .putObject(
                        "key",
                        table.key(),
                        key -> new VersionedJson()
                                .put("column", key.column())
                                .put("type", key.type().name())
                                .put("min", key.min().toString())
                                .put("max", key.max().toString())
                                .putObject("collation", key.collation(), KeyCollation::toDocument))
                .putObject(
                        "autoId",
                        table.autoId(),
                        id -> new VersionedJson()
                                .put("column", id.column())
                                .put("floor", id.floor())
                                .put("limit", id.limit()))
                .put("uniquePerShard", table.uniquePerShard())
                .putObject("layout", table.layout(), FixedShardingLayout::toDocument)
                .putObject(
                        "slotId",
                        table.slotId(),
                        id -> new VersionedJson().put("column", id.column()).put("floor", id.floor()))
                .putObject("feed", table.derivedTableSpec(), DerivedTableSpec::toDocument);
    }

    private static VersionedJson write(PendingSchemaChange change) {
        return new VersionedJson()
                .put("epoch", change.epoch())
                .put("table", change.table())
                .put("statement", change.statement())
                .put("pending", change.pendingShards())
                .put("before", change.previousDigest());
    }

    private static VersionedJson write(RebalanceJob job) {
        return new VersionedJson()
                .put("id", job.id())
                .put("stage", job.stage().name())
                .putList("moves", job.moves(), SlotMove::toDocument)
                .put("newShards", job.newShards())
                .put("runner", job.runnerId())
                .put("fence", job.fencingToken());
    }

    static Topology read(VersionedJson document) {
        TopologyBuilder draft = new TopologyBuilder();
        draft.clusterId = document.getString("cluster");
        draft.epoch = document.getLong("epoch");
        draft.layoutEpoch = document.getLong("layoutEpoch");
        draft.schemaEpoch = document.has("schemaEpoch") ? document.getLong("schemaEpoch") : 0;
        draft.schemaChange = document.getOptionalObject(
                "schemaChange",
                change -> new PendingSchemaChange(
                        change.getLong("epoch"),
                        change.getString("table"),
                        change.getString("statement"),
                        change.getStringList("pending"),
                        change.getOptionalString("before")));
        draft.split = document.getBoolean("split");
        draft.home = document.getOptionalString("home");
        document.getList("shards", TopologySerializer::readShard)
                .forEach(shard -> draft.shards.put(shard.name(), shard));
        draft.storedNames.putAll(readStoredNames(document));
        draft.pendingRename = document.getOptionalObject("pendingRename", TableRename::fromDocument);
        document.getList("tables", TopologySerializer::readTable)
                .forEach(table -> draft.tables.put(
                        table.name(), table.withNames(table.name(), draft.getStoredName(table.name()))));
        draft.replicas.addAll(document.getOptionalList("replicas", ReadReplica::from));
        document.getOptionalList("rules", StatementRule::from).forEach(draft::put);
        draft.shadow = document.getOptionalObject("shadow", ShadowReadConfig::from);
        draft.job = document.getOptionalObject("job", TopologySerializer::readJob);
        draft.freeze = document.getOptionalObject(
                "freeze",
                freeze -> new SlotFreeze(SlotSet.parse(freeze.getString("slots")), freeze.getLong("budgetMillis")));
        return new Topology(draft);
    }

    private static Shard readShard(VersionedJson shard) {
        return new Shard(
                shard.getString("name"),
                shard.getString("url"),
                (int) shard.getLong("weight"),
                shard.getString("suffix"),
                shard.getOptionalString("passwordEnv"),
                shard.getOptionalString("passwordFile"),
                SlotSet.parse(shard.getString("slots")));
    }

    private static TableRule readTable(VersionedJson table) {
        return new TableRule(
                table.getString("name"),
                table.getOptionalObject(
                        "key",
                        key -> new ShardKey(
                                key.getString("column"),
                                KeyType.valueOf(key.getString("type")),
                                new BigInteger(key.getString("min")),
                                new BigInteger(key.getString("max")),
                                key.getOptionalObject("collation", KeyCollation::parse))),
                table.getOptionalObject(
                        "autoId",
                        id -> new AutoIncrementColumn(
                                id.getString("column"), id.getLong("floor"), id.getLong("limit"))),
                table.getStringList("uniquePerShard"),
                table.getOptionalObject("layout", FixedShardingLayout::from),
                table.getOptionalObject(
                        "slotId", id -> new SlotEncodedIdColumn(id.getString("column"), id.getLong("floor"))),
                table.getOptionalObject("feed", DerivedTableSpec::from));
    }

    private static RebalanceJob readJob(VersionedJson job) {
        return new RebalanceJob(
                job.getString("id"),
                RebalanceJob.Stage.valueOf(job.getString("stage")),
                job.getList("moves", SlotMove::from),
                job.getStringList("newShards"),
                job.getString("runner"),
                job.getLong("fence"));
    }
}

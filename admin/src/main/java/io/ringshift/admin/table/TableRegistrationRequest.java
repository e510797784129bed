package io.ringshift.admin.table;

import io.ringshift.cluster.AdminConnectionPool;
import io.ringshift.cluster.validation.AutoIncrementValidator;
import io.ringshift.cluster.validation.ForeignKeyValidator;
import io.ringshift.cluster.validation.ShardKeyValueValidator;
import io.ringshift.cluster.validation.ShardSchemaSnapshot;
import io.ringshift.cluster.validation.TableValidator;
import io.ringshift.cluster.validation.TriggerGuardValidator;
import io.ringshift.cluster.validation.UniqueKeyValidator;
import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.Shard;
import io.ringshift.ring.ShardKey;
import io.ringshift.ring.SlotSet;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A request to shard a table by {@code keyColumn}, or to broadcast it if {@code keyColumn} is null. */
record TableRegistrationRequest(
        String name, @Nullable String keyColumn, boolean guardTriggers, List<String> uniquePerShard) {
    /** The validation issues, and the table's rule; {@code rule} is null if basic validation failed. */
    record Result(List<ValidationIssue> findings, @Nullable TableRule rule) {
        TableRule getRuleOrThrow(String name) {
            TableAdmin.rejectIfAny(
                    ErrorCode.UNSUPPORTED_SCHEMA,
                    name,
                    findings.stream()
                            .filter(finding -> finding.severity() == ValidationIssue.Severity.BLOCKS_ADD)
                            .toList());
            return Objects.requireNonNull(rule);
        }
    }

    boolean matchesRule(TableRule rule) {
        return rule.isSharded() ? rule.requireShardKey().column().equalsIgnoreCase(keyColumn) : keyColumn == null;
    }

    /** Returns the shards that currently store the table's rows. */
    List<Shard> getHostingShards(Topology topology) {
        return topology.findTable(name).filter(TableRule::isSharded).isPresent()
                ? topology.getOwners()
                : List.of(topology.getHomeShard());
    }

    Result validate(AdminConnectionPool adminPool, Topology topology) {
        List<Shard> hostingShards = getHostingShards(topology);
        List<Result> results = ValidationIssue.callRejectingOnError(
                () -> adminPool.callInParallel(hostingShards, (session, shard) -> validate(session, shard, topology)));
        List<ValidationIssue> findings = new ArrayList<>();
        TableRule rule = results.get(0).rule();
        for (int i = 0; i < results.size(); i++) {
            Shard shard = hostingShards.get(i);
            TableRule other = results.get(i).rule();
            List<ValidationIssue> shardFindings = results.get(i).findings();
            findings.addAll(hostingShards.size() > 1 ? ValidationIssue.withShard(shardFindings, shard) : shardFindings);
            if (rule != null && other != null) {
                if (!Objects.equals(rule.key(), other.key())
                        || !AutoIncrementValidator.equalsIgnoringFloor(rule.autoId(), other.autoId())) {
                    findings.add(ValidationIssue.blocksAdd(
                            "The table " + name + " differs between the shards "
                                    + hostingShards.get(0).name() + " and " + shard.name() + ".",
                            "Give it the same columns on every shard."));
                }
                rule = withHigherFloor(rule, other.autoId());
            }
        }
        return new Result(findings, rule);
    }

    private Result validate(AdminConnection session, Shard shard, Topology topology) {
        TableRule derived =
                topology.findTable(name).filter(TableRule::isDerived).orElse(null);
        if (derived != null && matchesRule(derived)) {
            return new Result(List.of(), derived);
        }
        ShardSchemaSnapshot catalog = ShardSchemaSnapshot.read(session, shard);
        TableValidator checks = new TableValidator(session, catalog);
        List<ValidationIssue> findings = new ArrayList<>(checks.checkBasics(name, keyColumn));
        if (!findings.isEmpty()) {
            return new Result(findings, null);
        }
        TableRule existingRule = topology.findTable(name).orElse(null);
        TableRule inferredRule = checks.buildRule(name, keyColumn).withNames(name, topology.getStoredName(name));
        TableRule rule = existingRule == null
                ? inferredRule
                : inferredRule.withSlotId(existingRule.slotId()).withDerivedTableSpec(existingRule.derivedTableSpec());
        Topology proposedTopology = topology.next(draft -> draft.put(rule));
        boolean isAfterSplit = existingRule == null && topology.isSplit();
        if (isAfterSplit) {
            PostSplitTableRegistration.checkEmpty(session, shard, name).ifPresent(findings::add);
        }
        for (ValidationIssue finding : checks.checkDependencies(proposedTopology, rule)) {
            // After the first cutover the table is distributed immediately, so no later rebalance could reject it.
            boolean blocksNow = isAfterSplit && finding.severity() == ValidationIssue.Severity.BLOCKS_MOVE;
            findings.add(blocksNow ? ValidationIssue.blocksAdd(finding.problem(), finding.remedy()) : finding);
        }
        if (rule.isSharded()) {
            findings.addAll(checkSharded(session, catalog, proposedTopology, existingRule));
        }
        if (existingRule == null || !AutoIncrementValidator.equalsIgnoringFloor(existingRule.autoId(), rule.autoId())) {
            return new Result(findings, existingRule == null ? rule : withHigherFloor(rule, existingRule.autoId()));
        }
        return new Result(findings, rule.withAutoId(existingRule.autoId()));
    }

    private List<ValidationIssue> checkSharded(
            AdminConnection session,
            ShardSchemaSnapshot catalog,
            Topology proposedTopology,
            @Nullable TableRule existingRule) {
        TableRule rule = proposedTopology.getTable(name);
        ShardKey key = rule.requireShardKey();
        ShardKey existingKey = existingRule == null ? null : existingRule.key();
        TableDefinition table = catalog.getTable(name);
        List<String> accepted = new ArrayList<>(uniquePerShard);
        accepted.addAll(existingRule == null ? List.of() : existingRule.uniquePerShard());

        List<ValidationIssue> findings =
                new ArrayList<>(UniqueKeyValidator.checkAcceptedNamesExist(table, uniquePerShard));
        findings.addAll(UniqueKeyValidator.check(table, key, accepted));
        TriggerGuardValidator.checkTriggerPrivilege(session, catalog.shard()).ifPresent(findings::add);
        findings.addAll(guardTriggers ? List.of() : TriggerGuardValidator.check(catalog.getTriggers(name)));
        if (existingKey != null
                && existingKey.type() != key.type()
                && !proposedTopology.getHomeShard().slots().equals(SlotSet.ALL)) {
            findings.add(ValidationIssue.blocksAdd(
                    "The key column " + name + "." + key.column()
                            + " has changed its type family or collation, so its rows would hash to different slots.",
                    "Revert the change."));
        }
        if (!key.equals(existingKey)) {
            ShardKeyValueValidator.check(session, table, key, "TRUE").ifPresent(findings::add);
        }
        findings.addAll(ForeignKeyValidator.checkIncoming(proposedTopology, catalog, rule));
        catalog.findDependents(name)
                .forEach(dependent -> findings.add(new ValidationIssue(
                        ValidationIssue.Severity.INFORMATION,
                        "The " + (catalog.views().containsKey(dependent) ? "view " : "routine ") + dependent + " uses "
                                + name + ", and would see only the home shard's rows after the first cutover.",
                        "Have the application send its statements instead.")));
        return findings;
    }

    private static TableRule withHigherFloor(TableRule rule, @Nullable AutoIncrementColumn other) {
        return other == null ? rule : rule.withFloorAtLeast(other.floor());
    }
}

package io.ringshift.migrator.preflight;

import io.ringshift.cluster.validation.ValidationIssue;
import io.ringshift.connectors.mysql.preflight.ServerVariables;
import java.util.ArrayList;
import java.util.List;

/** Checks that a target server's settings accept the source's table names and row sizes. */
final class SourceTargetCompatibilityCheck {
    private SourceTargetCompatibilityCheck() {}

    static List<ValidationIssue> check(ServerVariables source, ServerVariables target) {
        List<ValidationIssue> issues = new ArrayList<>();
        String caseVariable = "lower_case_table_names";
        if (source.getLong(caseVariable) != target.getLong(caseVariable)) {
            issues.add(ValidationIssue.blocksMove(
                    caseVariable + " is " + target.getVariable(caseVariable) + ", and "
                            + source.getVariable(caseVariable) + " on shard "
                            + source.shard().name() + ".",
                    "Use a server that was initialised with the same value."));
        }
        String packetVariable = "max_allowed_packet";
        if (target.getLong(packetVariable) < source.getLong(packetVariable)) {
            issues.add(ValidationIssue.blocksMove(
                    packetVariable + " is " + target.getVariable(packetVariable) + ", below that of shard "
                            + source.shard().name() + ", so a large row might not fit.",
                    "Run: SET PERSIST " + packetVariable + " = " + source.getVariable(packetVariable)));
        }
        return issues;
    }
}

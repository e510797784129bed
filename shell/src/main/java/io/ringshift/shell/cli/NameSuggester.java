package io.ringshift.shell.cli;

import io.ringshift.mysql.MysqlException;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import io.ringshift.ring.RingshiftException.Kind;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CancellationException;

/** Adds a "did you mean" suggestion to an error about the name of a shard, table, ID sequence or job. */
final class NameSuggester {
    /** The errors that a mistyped name can cause. Validation reports an unknown column among its findings. */
    private static final Set<ErrorCode> UNKNOWN_NAME_CODES = Set.of(
            ErrorCode.SHARD_NOT_FOUND,
            ErrorCode.TABLE_NOT_FOUND,
            ErrorCode.ID_TAG_NOT_FOUND,
            ErrorCode.JOB_NOT_FOUND,
            ErrorCode.INVALID_ARGUMENT,
            ErrorCode.UNSUPPORTED_SCHEMA,
            ErrorCode.PREFLIGHT_FAILED);

    private NameSuggester() {}

    static ExitCodeMapper addSuggestion(ExitCodeMapper failure, CommandInvocation call) {
        if ((failure.kind() != Kind.USAGE && failure.kind() != Kind.REFUSED)
                || !UNKNOWN_NAME_CODES.contains(failure.errorCode())) {
            return failure;
        }
        for (OptionSpec<?> parameter : call.getCatalog()
                .find(call.getCommandName())
                .map(CommandSpec::parameters)
                .orElse(List.of())) {
            for (String name : call.getRawValues(parameter).toList()) {
                if (parameter.valueHint() instanceof ValueHint.ClusterObject objectHint) {
                    String suggestion = findSuggestion(name, objectHint, call);
                    if (!suggestion.isEmpty()) {
                        return new ExitCodeMapper(
                                failure.kind(), failure.code(), failure.errorCode(), failure.message() + suggestion);
                    }
                }
            }
        }
        return failure;
    }

    private static String findSuggestion(String name, ValueHint.ClusterObject objectHint, CommandInvocation call) {
        try {
            Collection<String> names = objectHint.names().apply(call);
            return names.contains(name) ? "" : CommandCatalog.suggestIdentifier(name, names);
        } catch (RingshiftException | MysqlException | CancellationException e) {
            // The first error is the one to report.
            return "";
        }
    }
}

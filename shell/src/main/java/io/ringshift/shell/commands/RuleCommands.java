package io.ringshift.shell.commands;

import static io.ringshift.shell.cli.OptionSpec.argument;
import static io.ringshift.shell.cli.OptionSpec.integerOption;

import io.ringshift.admin.Removal;
import io.ringshift.admin.StatementRuleAdmin;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.Fingerprint;
import io.ringshift.query.sql.SqlLexer;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.ring.StatementRule;
import io.ringshift.ring.Topology;
import io.ringshift.shell.cli.CommandInvocation;
import io.ringshift.shell.cli.CommandSpec;
import io.ringshift.shell.cli.OptionSpec;
import io.ringshift.shell.output.JsonFields;
import io.ringshift.shell.output.TablePrinter;
import io.ringshift.shell.output.TextFormatter;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Objects;

final class RuleCommands {
    private static final OptionSpec<Fingerprint> STATEMENT = argument(
            "STATEMENT",
            "an example statement in quotes, or a fingerprint from the slow log or 'explain'",
            RuleCommands::parseFingerprint);
    private static final OptionSpec<Integer> RATE = integerOption(
                    "--per-second", "the maximum executions per second in each client", 1, 1_000_000)
            .required();

    private RuleCommands() {}

    static List<CommandSpec> getCommandSpecs() {
        return List.of(
                CommandSpec.of("rule block", "Block a statement in all clients", call -> putRule(call, 0))
                        .accepting(STATEMENT)
                        .example("\"SELECT * FROM orders WHERE note LIKE ?\""),
                CommandSpec.of(
                                "rule throttle",
                                "Limit the rate of a statement in each client",
                                call -> putRule(call, call.get(RATE)))
                        .accepting(STATEMENT, RATE)
                        .example("\"SELECT COUNT(*) FROM orders\" --per-second 2"),
                CommandSpec.of("rule remove", "Remove a statement's block or rate limit", RuleCommands::removeRule)
                        .accepting(STATEMENT)
                        .example("3f2a9c0d5b7e1a64"),
                CommandSpec.of("rule list", "List the rules", RuleCommands::listRules));
    }

    private static Fingerprint parseFingerprint(String input) {
        String id = input.strip().toLowerCase(Locale.ROOT);
        if (id.matches("[0-9a-f]{16}")) {
            return new Fingerprint(id, "");
        }
        try {
            TokenizedStatement text = SqlLexer.tokenize(input, SqlDialect.DEFAULT);
            if (text.size() < 2) {
                throw new IllegalArgumentException(
                        "Expected a complete statement, or the 16 hex digits of its fingerprint.");
            }
            return text.getFingerprint();
        } catch (QueryException e) {
            throw new IllegalArgumentException(e.getMessage(), e);
        }
    }

    private static void putRule(CommandInvocation call, int perSecond) {
        Fingerprint statement = call.get(STATEMENT);
        Topology topology = call.createService(StatementRuleAdmin::new)
                .put(new StatementRule(statement.id(), statement.text(), perSecond));
        StatementRule rule = Objects.requireNonNull(topology.getRules().get(statement.id()));
        call.getOutput()
                .writeField("epoch", topology.getEpoch())
                .writeField("rule", toJsonFields(rule))
                .writeLine(("The statement " + rule.fingerprint() + " is " + describeEffect(rule) + ". "
                                + rule.statement())
                        .strip());
    }

    private static void removeRule(CommandInvocation call) {
        String id = call.get(STATEMENT).id();
        Removal removal = call.createService(StatementRuleAdmin::new).remove(id);
        ShardCommands.printRemoval(
                call,
                removal,
                "The statement " + id + " is no longer restricted.",
                "The statement " + id + " has no rule. 'rule list' lists the active rules.");
    }

    private static void listRules(CommandInvocation call) {
        Collection<StatementRule> rules = call.getStore().read().getRules().values();
        call.getOutput().writeArray("rules", rules, RuleCommands::toJsonFields);
        TablePrinter table = call.getOutput().createTable("FINGERPRINT", "EFFECT", "STATEMENT");
        rules.forEach(rule -> table.addRow(rule.fingerprint(), describeEffect(rule), rule.statement()));
        table.flush();
    }

    private static String describeEffect(StatementRule rule) {
        return rule.isBlocking()
                ? "blocked"
                : "limited to " + TextFormatter.formatNumber(rule.perSecond()) + " per second in each client";
    }

    private static JsonFields toJsonFields(StatementRule rule) {
        return JsonFields.of("fingerprint", rule.fingerprint())
                .and("statement", rule.statement())
                .and("perSecond", rule.perSecond());
    }
}

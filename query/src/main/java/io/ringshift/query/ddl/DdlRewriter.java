package io.ringshift.query.ddl;

import io.ringshift.cluster.validation.TriggerGuard;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.mysql.TriggerDefinition;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.ring.Shard;
import io.ringshift.ring.Topology;
import java.util.List;

/** Rewrites a {@link DdlStatement} for one shard, with that shard's names of tables, constraints and triggers. */
public final class DdlRewriter {
    private final DdlStatement ddl;
    private final TokenizedStatement text;
    private final Topology topology;
    private final TableObjects target;
    private final TableObjects home;
    private final Shard shard;
    private final SqlRewriter rewrite;

    /** {@code target} and {@code home} describe the table before the statement, on the shard to rewrite for and on the home shard. They may be the same if no shard has a suffix. */
    public DdlRewriter(DdlStatement ddl, Topology topology, TableObjects target, TableObjects home) {
        this.ddl = ddl;
        this.text = ddl.statement().text();
        this.topology = topology;
        this.target = target;
        this.home = home;
        this.shard = target.shard();
        this.rewrite = new SqlRewriter(ddl.statement());
    }

    /** {@code sqlMode} is the session's. */
    public ShardStatement rewrite(String sqlMode) {
        Span name = ddl.name();
        String table = SqlQuoting.quote(target.physicalTable());
        switch (ddl.getKind()) {
            case DROP_TRIGGER ->
                rewrite.replace(name, SqlQuoting.quote(target.findTrigger(getName(name.to() - 1), home)));
            case CREATE_TRIGGER -> {
                rewrite.replace(name, table);
                rewriteTrigger(sqlMode);
            }
            case CREATE_TABLE -> {
                // IF NOT EXISTS would adopt a table that an abandoned change has left on this shard, with its rows.
                rewrite.replace(new Span(2, name.to()), " " + table);
                if (text.getToken(name.to()).is("(")) {
                    rewriteItems(text.splitItems(name.to() + 1, text.findClosingParenthesis(name.to())));
                }
            }
            default -> {
                rewrite.replace(name, table);
                if (text.matchesKeywords(0, "DROP", "INDEX")) {
                    replaceName(2, target.findIndex(getName(2), home));
                } else if (text.getToken(0).is("ALTER")) {
                    rewriteItems(text.splitItems(name.to(), text.size()));
                }
            }
        }
        return rewrite.build();
    }

    /** Returns the trigger that {@code ddl} creates on {@code shard}. After the first cutover, one on a sharded table is guarded. */
    public static TriggerDefinition createTriggerDefinition(
            DdlStatement ddl, Shard shard, Topology topology, String sqlMode) {
        TokenizedStatement text = ddl.statement().text();
        int nameIndex = ddl.getTriggerNameIndex();
        TriggerDefinition trigger = new TriggerDefinition(
                shard.mapObjectName(text.getToken(nameIndex).text(), ""),
                shard.getPhysicalName(ddl.table().name()),
                text.getToken(nameIndex + 1).word() + " "
                        + text.getToken(nameIndex + 2).word(),
                text.getSourceText(ddl.getTriggerBody()),
                "",
                sqlMode,
                "");
        return topology.isSplit() && ddl.table().isSharded() && !TriggerGuard.isGuarded(trigger)
                ? TriggerGuard.wrapTrigger(trigger)
                : trigger;
    }

    private void rewriteTrigger(String sqlMode) {
        TriggerDefinition trigger = createTriggerDefinition(ddl, shard, topology, sqlMode);
        int nameIndex = ddl.getTriggerNameIndex();
        rewrite.replace(
                new Span(nameIndex - (text.getToken(nameIndex - 1).is(".") ? 2 : 0), nameIndex + 1),
                SqlQuoting.quote(trigger.name()));
        Span body = ddl.getTriggerBody();
        if (text.getToken(body.from() - 2).is("FOLLOWS", "PRECEDES")) {
            replaceName(body.from() - 1, target.findTrigger(getName(body.from() - 1), home));
        }
        rewrite.replace(body, trigger.body());
    }

    /** A copy of a broadcast table has no foreign keys. */
    private void rewriteItems(List<Span> items) {
        boolean isCopy = !ddl.table().isSharded()
                && !shard.name().equals(topology.getHomeShard().name());
        boolean hasPreviousItem = false;
        for (int i = 0; i < items.size(); i++) {
            Span item = items.get(i);
            boolean isOmitted =
                    isCopy && text.anyMatch(item, index -> text.getToken(index).is("FOREIGN"));
            if (i > 0 && (isOmitted || !hasPreviousItem)) {
                rewrite.replace(item.from() - 1, " ");
            }
            if (isOmitted) {
                rewrite.replace(item, "");
            } else {
                hasPreviousItem = true;
                rewriteExistingName(item.from());
                for (int index = item.from(); index < item.to(); index++) {
                    rewriteDefinedName(index);
                }
            }
        }
    }

    private void rewriteExistingName(int start) {
        SqlToken kind = text.getToken(start + 1);
        if (!text.getToken(start).is("DROP", "ALTER", "RENAME")) {
            return;
        } else if (kind.is("FOREIGN", "CHECK", "CONSTRAINT")) {
            int index = start + (kind.is("FOREIGN") ? 3 : 2);
            replaceName(index, target.findConstraint(getName(index), home));
        } else if (kind.is("INDEX", "KEY")) {
            replaceName(start + 2, target.findIndex(getName(start + 2), home));
        }
    }

    private void rewriteDefinedName(int index) {
        if (text.getToken(index).is("CONSTRAINT")
                && text.getToken(index + 2).is("FOREIGN", "CHECK")
                && text.getToken(index + 1).isName()) {
            replaceName(index + 1, shard.mapObjectName(getName(index + 1), ""));
        } else if (text.getToken(index).is("REFERENCES")) {
            boolean isQualified = text.getToken(index + 2).is(".");
            int parentIndex = index + (isQualified ? 3 : 1);
            if ((!isQualified
                            || getName(index + 1)
                                    .equals(MysqlUrl.parse(
                                                    topology.getHomeShard().url())
                                            .database()))
                    && topology.findTable(getName(parentIndex)).isPresent()) {
                rewrite.replace(
                        new Span(index + 1, parentIndex + 1),
                        SqlQuoting.quote(shard.getPhysicalName(getName(parentIndex))));
            }
        }
    }

    private String getName(int index) {
        return text.getToken(index).text();
    }

    private void replaceName(int index, String name) {
        if (text.getToken(index).isName() && !name.equals(getName(index))) {
            rewrite.replace(index, SqlQuoting.quote(name));
        }
    }
}

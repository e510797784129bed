package io.ringshift.query.route;

import io.ringshift.cluster.RoutingScope;
import io.ringshift.cluster.ShardConnections;
import io.ringshift.mysql.SqlQuoting;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.plan.StatementPlan;
import io.ringshift.query.scatter.PostProcessing;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ConstantExpression;
import io.ringshift.query.sql.InsertStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.AutoIncrementColumn;
import io.ringshift.ring.SlotEncodedIdColumn;
import io.ringshift.ring.TableRule;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Routes an insert into a sharded table, and fills its {@code AUTO_INCREMENT} column. */
final class InsertRouter {
    private final BoundStatement statement;
    private final StatementPlan plan;
    private final StatementPlan.ShardedInsert target;
    private final InsertStatement insert;
    private final SchemaCatalog.ServerSettings server;
    private final ShardKeyConverter keys;
    private final List<Long> ids = new ArrayList<>(1);
    private final List<GeneratedIds.ExplicitId> explicitIds = new ArrayList<>(0);
    private final List<ShardKeyValue> rowKeys = new ArrayList<>(1);

    InsertRouter(
            BoundStatement statement,
            StatementPlan plan,
            StatementPlan.ShardedInsert target,
            SchemaCatalog.ServerSettings server) {
        this.statement = statement;
        this.plan = plan;
        this.target = target;
        this.insert = target.insert();
        this.server = server;
        this.keys = ShardKeyConverter.of(server);
    }

    /**
     * Whether {@code row} needs a generated ID in the column at {@code position}, which is -1 if the column is omitted.
     */
    private static boolean needsGeneratedId(
            BoundStatement statement, InsertStatement.Row row, int position, SchemaCatalog.ServerSettings server) {
        if (position < 0) {
            return true;
        }
        Span span = row.values().get(position);
        Object value = ConstantExpression.evaluateNumber(statement, span);
        return value == BindValue.Marker.NULL
                || (span.isSingle() && statement.text().getToken(span.from()).is("DEFAULT"))
                || (BigInteger.ZERO.equals(ShardKeyConverter.toExactInteger(value))
                        && !server.sqlMode().contains("NO_AUTO_VALUE_ON_ZERO"));
    }

    private boolean needsGeneratedId(InsertStatement.Row row) {
        return target.table().autoId() != null && needsGeneratedId(statement, row, target.idPosition(), server);
    }

    /** Whether the operands of a row's shard key or ID are such that the driver cannot evaluate it, as in {@code '1' + 1}. */
    boolean needsServerEvaluation() {
        for (InsertStatement.Row row : insert.rows()) {
            if (isOpaque(row, target.keyPosition())
                    || (target.table().autoId() != null && isOpaque(row, target.idPosition()))) {
                return true;
            }
        }
        return false;
    }

    private boolean isOpaque(InsertStatement.Row row, int position) {
        return position >= 0
                && ConstantExpression.isOpaqueExpression(statement, row.values().get(position));
    }

    /** Validates the rows as {@link #route} does, but generates no IDs. */
    WrittenKeys validateWithoutGeneratingIds() throws UnsupportedStatementException {
        Set<ShardKeyValue> explicitKeys = new HashSet<>();
        int generatedKeyCount = 0;
        for (InsertStatement.Row row : insert.rows()) {
            if (target.table().autoId() != null && !needsGeneratedId(row)) {
                readExplicitId(row);
            }
            if (target.isIdShardKey() && needsGeneratedId(row)) {
                generatedKeyCount++;
            } else {
                explicitKeys.add(readExplicitKey(row));
            }
        }
        return generatedKeyCount == 0
                ? WrittenKeys.of(explicitKeys)
                : generatedKeyCount + explicitKeys.size() == 1 ? WrittenKeys.SERVER_GENERATED : WrittenKeys.MULTIPLE;
    }

    /** If {@code autoIds} is null, the column's minimum generated ID is the placeholder for each new ID. */
    RouteResult route(@Nullable AutoIncrementGenerator autoIds) throws UnsupportedStatementException {
        long firstGenerated = 0;
        // Clients count on from the first ID of the reply, as they may on one server.
        OptionalLong range = autoIds != null
                        && insert.rows().size() > 1
                        && insert.rows().stream().allMatch(this::needsGeneratedId)
                ? autoIds.generateRange(target.table(), insert.rows().size())
                : OptionalLong.empty();
        for (InsertStatement.Row row : insert.rows()) {
            boolean generated = needsGeneratedId(row);
            TableRule table = target.table();
            ShardKeyValue key = generated && target.isIdShardKey() ? null : readExplicitKey(row);
            if (generated) {
                ids.add(
                        autoIds == null
                                ? Objects.requireNonNull(table.autoId()).floor()
                                : range.isPresent() ? range.getAsLong() + ids.size() : autoIds.generateId(table, key));
                firstGenerated = firstGenerated == 0 ? ids.get(ids.size() - 1) : firstGenerated;
            } else if (table.autoId() != null) {
                ids.add(readExplicitId(row));
            }
            rowKeys.add(key == null ? ShardKeyValue.of(ids.get(ids.size() - 1)) : key);
            if (!(generated && table.generatesSlotIds())) {
                checkSlotId(row, rowKeys.get(rowKeys.size() - 1));
            }
            if (!generated && table.autoId() != null && autoIds != null) {
                long id = ids.get(ids.size() - 1);
                autoIds.skipPast(table, id);
                explicitIds.add(new GeneratedIds.ExplicitId(
                        table, id, rowKeys.get(rowKeys.size() - 1).scope().slot()));
            }
        }
        Set<ShardKeyValue> distinct = new HashSet<>(rowKeys);
        RoutingScope scope = RouteResult.unionScopes(distinct);
        return new RouteResult(
                plan.effect(),
                scope,
                WrittenKeys.of(distinct),
                this::rewriteForShard,
                PostProcessing.CONCATENATE,
                target.serverGeneratesId()
                        ? describeServerGeneratedIds(scope)
                        : new GeneratedIds(
                                ids, firstGenerated, firstGenerated != 0, insert.writesEveryRow(), explicitIds));
    }

    private GeneratedIds describeServerGeneratedIds(RoutingScope scope) throws UnsupportedStatementException {
        GeneratedIds fromServer = describeServerGeneratedIds(statement, insert, target.idPosition(), server);
        if (fromServer.generates() && target.idPosition() == target.keyPosition()) {
            throw new UnsupportedStatementException(
                    "The shard key of " + target.table().name()
                            + " determines a row's shard, so no shard can generate it. Specify a value.");
        }
        if (fromServer.generates() && scope.shards().size() > 1) {
            throw new UnsupportedStatementException("The rows would get their IDs from several shards of "
                    + target.table().name() + ". Send one insert for each key.");
        }
        return fromServer;
    }

    static GeneratedIds describeServerGeneratedIds(
            BoundStatement statement, InsertStatement insert, int idPosition, SchemaCatalog.ServerSettings server) {
        return GeneratedIds.fromServer(
                insert.rows().stream().anyMatch(row -> needsGeneratedId(statement, row, idPosition, server)),
                insert.writesEveryRow() || insert.rows().size() > 1);
    }

    private ShardKeyValue readExplicitKey(InsertStatement.Row row) throws UnsupportedStatementException {
        Span span = row.values().get(target.keyPosition());
        return keys.toStoredKey(
                target.table(), target.charset(), keys.evaluate(statement, span, target.table(), target.charset()));
    }

    private void checkSlotId(InsertStatement.Row row, ShardKeyValue key) throws UnsupportedStatementException {
        SlotEncodedIdColumn id = target.table().slotId();
        if (id == null) {
            return;
        }
        int position = insert.indexOfColumn(id.column());
        Object value = position < 0
                ? BindValue.Marker.OPAQUE
                : ConstantExpression.evaluateNumber(statement, row.values().get(position));
        BigInteger integerValue = ShardKeyConverter.toExactInteger(value);
        boolean isValid = integerValue != null
                && integerValue.bitLength() < Long.SIZE
                && (id.slotOf(integerValue) < 0
                        || id.slotOf(integerValue) == key.scope().slot());
        if (!isValid && value != BindValue.Marker.NULL) {
            throw new UnsupportedStatementException(
                    target.table().name() + "." + id.column() + " must encode the slot of the row's "
                            + target.table().requireShardKey().column() + " if it is at least " + id.floor()
                            + ". Use a literal or a parameter that a slotted ID sequence has generated"
                            + " for that key.");
        }
    }

    private long readExplicitId(InsertStatement.Row row) throws UnsupportedStatementException {
        AutoIncrementColumn column = Objects.requireNonNull(target.table().autoId());
        BigInteger id = ShardKeyConverter.toExactInteger(
                ConstantExpression.evaluateNumber(statement, row.values().get(target.idPosition())));
        if (id == null || id.bitLength() >= Long.SIZE || id.longValue() > column.limit()) {
            throw new UnsupportedStatementException(target.table().name() + "." + column.column()
                    + " must be a literal or a parameter of at most " + column.limit()
                    + ", so that generated IDs cannot collide with it. Specify such a value, or omit the column.");
        }
        return id.longValue();
    }

    private ShardStatement rewriteForShard(ShardConnections.ShardConnection shardConnection) {
        SqlRewriter rewrite = TableNameRewriter.rewriteForShard(shardConnection.shard(), statement, plan);
        boolean addsId = !ids.isEmpty() && target.idPosition() < 0;
        String idColumn = addsId
                ? SqlQuoting.quote(
                        Objects.requireNonNull(target.table().autoId()).column())
                : "";
        if (!insert.setForm()) {
            addColumnList(rewrite, idColumn);
        }
        boolean hasEmittedRow = false;
        for (int i = 0; i < rowKeys.size(); i++) {
            InsertStatement.Row row = insert.rows().get(i);
            Span span = row.span();
            if (!shardConnection.coversScope(rowKeys.get(i).scope())) {
                // Remove the row with its preceding comma, or with its following comma if no row has been emitted yet.
                rewrite.replace(
                        hasEmittedRow ? new Span(span.from() - 1, span.to()) : new Span(span.from(), span.to() + 1),
                        "");
                continue;
            }
            hasEmittedRow = true;
            if (addsId && insert.setForm()) {
                rewrite.insertAfter(span.to() - 1, ", " + idColumn + " = ", ids.get(i));
            } else if (addsId) {
                rewrite.insertAfter(span.to() - 2, row.values().isEmpty() ? "" : ", ", ids.get(i));
            } else if (needsGeneratedId(row)) {
                rewrite.replace(row.values().get(target.idPosition()), ids.get(i));
            }
        }
        return rewrite.build();
    }

    /** Always names the columns, so that the value that was routed by is the key even if their order has changed. */
    private void addColumnList(SqlRewriter rewrite, String addedColumn) {
        int listStart = insert.table().aliasIndex();
        if (insert.listEnd() > listStart + 1) {
            if (!addedColumn.isEmpty()) {
                rewrite.insertAfter(insert.listEnd() - 1, ", " + addedColumn);
            }
            return;
        }
        String comma = insert.columns().isEmpty() || addedColumn.isEmpty() ? "" : ", ";
        String list = " (" + SqlQuoting.quoteAll(insert.columns()) + comma + addedColumn + ") ";
        if (insert.listEnd() < 0) {
            rewrite.insertAfter(listStart - 1, list);
        } else {
            rewrite.replace(new Span(listStart, insert.listEnd() + 1), list);
        }
    }
}

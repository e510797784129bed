package io.ringshift.query.route;

import io.ringshift.mysql.SqlQuoting;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.plan.ParentReference;
import io.ringshift.query.plan.SchemaCatalog;
import io.ringshift.query.scatter.Volatility;
import io.ringshift.query.sql.Assignment;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.BoundStatement;
import io.ringshift.query.sql.ClauseRanges;
import io.ringshift.query.sql.ConstantExpression;
import io.ringshift.query.sql.InsertStatement;
import io.ringshift.query.sql.SelectStatement;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.SqlRewriter;
import io.ringshift.query.sql.TableRef;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.TokenizedStatement.Span;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.KeyType;
import io.ringshift.ring.Shard;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Generates the SQL that fails one shard's statement if a child row's parent has another shard key. A parent that the
 * shard lacks is left to the server's own check; under {@code foreign_key_checks=0} it fails too, since it may be on
 * another shard.
 */
final class ParentCheck {
    /** The server's error for a malformed GTID set. {@code IGNORE} does not suppress it, and it quotes its argument. */
    static final int ERROR_CODE = 1772;

    private static final Set<String> UPDATE_MODIFIERS = Set.of("LOW_PRIORITY", "IGNORE");

    private final BoundStatement statement;
    private final TokenizedStatement text;
    private final Shard shard;
    private final List<Assertion> assertions = new ArrayList<>();
    private final Set<Span> numericValues = new HashSet<>();

    /** An expression that is true or raises the error, and the value of the statement that it can be attached to. */
    private record Assertion(ShardStatement sql, Span value) {}

    /** {@code statement} is the text for {@code shard}, in which an insert lists its columns and has its IDs. */
    ParentCheck(BoundStatement statement, Shard shard, List<ParentReference> references)
            throws UnsupportedStatementException {
        this.statement = statement;
        this.text = statement.text();
        this.shard = shard;
        for (ParentReference reference : references) {
            if (text.isInsert()) {
                addInsertAssertions(reference);
            } else {
                addUpdateAssertion(reference);
            }
        }
    }

    /** The statement with the check inside it. */
    ShardStatement toCheckedStatement() {
        SqlRewriter rewrite = new SqlRewriter(statement);
        assertions.stream()
                .collect(Collectors.groupingBy(
                        Assertion::value, Collectors.mapping(Assertion::sql, Collectors.toList())))
                .forEach((value, conditions) -> rewrite.replace(
                        value,
                        ShardStatement.fillTemplate(
                                isBinaryNumber(value) ? " IF($0, $1 + 0, NULL) " : " IF($0, $1, NULL) ",
                                ShardStatement.join(" AND ", conditions),
                                getSql(value))));
        return rewrite.build();
    }

    /** Whether a numeric column receives a hexadecimal or bit literal, which {@code IF} would return as a string. */
    private boolean isBinaryNumber(Span value) {
        // Connector/J writes a byte[] parameter as a hexadecimal literal.
        return numericValues.contains(value)
                && (statement.getValue(SelectStatement.unwrap(text, value)) instanceof byte[]
                        || ConstantExpression.evaluate(statement, value, false).value()
                                instanceof ConstantExpression.BinaryLiteral);
    }

    private void addAssertion(ParentReference reference, ShardStatement sql, String column, Span value) {
        assertions.add(new Assertion(sql, value));
        if (reference.isNumeric(column)) {
            numericValues.add(value);
        }
    }

    /** The check as a statement to run before, in the same transaction; null if there is nothing to check. */
    @Nullable
    ShardStatement toOwnStatement() {
        if (assertions.isEmpty()) {
            return null;
        }
        List<ShardStatement> conditions =
                assertions.stream().map(Assertion::sql).toList();
        if (text.isInsert()) {
            return ShardStatement.fillTemplate("DO $0", ShardStatement.join(", ", conditions));
        }
        int tables = text.getVerbIndex() + 1;
        while (text.getToken(tables).isAnyOf(UPDATE_MODIFIERS)) {
            tables++;
        }
        Span where = ClauseRanges.outermost(text).getBody("WHERE");
        return ShardStatement.fillTemplate(
                "DO ($0 SELECT SUM($1) FROM $2 WHERE $3 FOR UPDATE)",
                text.getVerbIndex() == 0 ? ShardStatement.of("") : getSql(new Span(0, text.getVerbIndex())),
                ShardStatement.join(" AND ", conditions),
                getSql(new Span(tables, text.findKeyword(0, Set.of("SET"), 0))),
                where.isEmpty() ? ShardStatement.of("TRUE") : getSql(where));
    }

    private void addInsertAssertions(ParentReference reference) throws UnsupportedStatementException {
        InsertStatement insert = Objects.requireNonNull(
                InsertStatement.parse(text, TableRef.findAll(text).get(0), List.of()));
        List<Assignment> updates = insert.onDuplicate().stream()
                .filter(assignment -> reference.isSetBy(assignment) && !assignment.isSelfAssignment(text))
                .toList();
        if (!updates.isEmpty()
                && (!reference.child().uniquePerShard().isEmpty()
                        || updates.size() != reference.columns().size())) {
            throw reject(
                    reference,
                    "ON DUPLICATE KEY UPDATE can set it in a row whose other values are unknown",
                    "Use UPDATE");
        }
        for (InsertStatement.Row row : insert.rows()) {
            Span key = row.values()
                    .get(insert.indexOfColumn(
                            reference.child().requireShardKey().column()));
            Function<String, @Nullable Span> inserted = column ->
                    insert.indexOfColumn(column) < 0 ? null : row.values().get(insert.indexOfColumn(column));
            addRowAssertion(reference, key, inserted);
            if (!updates.stream().allMatch(update -> insert.copiesNewValue(text, update))) {
                addRowAssertion(reference, key, column -> {
                    Assignment update = findAssignment(updates, column);
                    return update == null || insert.copiesNewValue(text, update)
                            ? inserted.apply(column)
                            : update.value();
                });
            }
        }
    }

    private void addRowAssertion(ParentReference reference, Span key, Function<String, @Nullable Span> findValue)
            throws UnsupportedStatementException {
        List<ShardStatement> values = new ArrayList<>();
        for (SchemaCatalog.ForeignKeyColumn column : reference.columns()) {
            Span value = findValue.apply(column.childColumn());
            if (isDefault(value) && reference.hasDefault(column.childColumn())) {
                throw reject(reference, column.childColumn() + " would get its default", "Specify a value");
            }
            if (value == null || isDefault(value) || statement.getValue(value) == BindValue.Marker.NULL) {
                // A foreign key with a NULL column refers to no row.
                return;
            }
            values.add(getRepeatableSql(reference, value));
        }
        addAssertion(
                reference,
                createAssertion(reference, getSql(key), values),
                reference.child().requireShardKey().column(),
                key);
    }

    private void addUpdateAssertion(ParentReference reference) throws UnsupportedStatementException {
        List<Assignment> updates = reference.assignmentIndexes().stream()
                .map(ParentReference.listAssignments(text)::get)
                .filter(reference::isSetBy)
                .toList();
        String qualifier = SqlQuoting.quote(reference.label()) + ".";
        List<ShardStatement> values = new ArrayList<>();
        for (SchemaCatalog.ForeignKeyColumn column : reference.columns()) {
            Assignment update = findAssignment(updates, column.childColumn());
            if (update == null) {
                values.add(ShardStatement.of(qualifier + SqlQuoting.quote(column.childColumn())));
            } else if (isDefault(update.value()) && reference.hasDefault(column.childColumn())) {
                throw reject(reference, column.childColumn() + " would get its default", "Specify a value");
            } else if (isDefault(update.value()) || statement.getValue(update.value()) == BindValue.Marker.NULL) {
                return;
            } else {
                values.add(getRepeatableSql(reference, update.value()));
            }
        }
        ShardStatement key = ShardStatement.of(
                qualifier + SqlQuoting.quote(reference.child().requireShardKey().column()));
        Assignment last = updates.get(updates.size() - 1);
        addAssertion(reference, createAssertion(reference, key, values), last.column(), last.value());
    }

    /** The last assignment to {@code column}, which is the one that takes effect. */
    private static @Nullable Assignment findAssignment(List<Assignment> assignments, String column) {
        return assignments.stream()
                .filter(assignment -> assignment.assignsColumn(column))
                .reduce((earlier, later) -> later)
                .orElse(null);
    }

    private boolean isDefault(@Nullable Span value) {
        return value == null || (value.isSingle() && text.getToken(value.from()).is("DEFAULT"));
    }

    /** The lock keeps the parent from being replaced, or from appearing, before the server's own check. */
    private ShardStatement createAssertion(ParentReference reference, ShardStatement key, List<ShardStatement> values) {
        List<ShardStatement> matches = new ArrayList<>();
        List<ShardStatement> nullTests = new ArrayList<>();
        for (int i = 0; i < values.size(); i++) {
            ShardStatement column = ShardStatement.of(
                    SqlQuoting.quote(reference.columns().get(i).parentColumn()));
            matches.add(ShardStatement.fillTemplate("ringshift_parent.$0 = ($1)", column, values.get(i)));
            nullTests.add(ShardStatement.fillTemplate("($0) IS NULL", values.get(i)));
        }
        KeyType type = reference.child().requireShardKey().type();
        return ShardStatement.fillTemplate(
                "GTID_SUBSET(IF(IFNULL((SELECT MIN($0 = $1) FROM $2 AS ringshift_parent WHERE $3 LOCK IN SHARE MODE),"
                        + " @@session.foreign_key_checks OR $4), '', $5), '')",
                ShardStatement.of(type.toComparableSql("ringshift_parent."
                        + SqlQuoting.quote(reference.parent().requireShardKey().column()))),
                ShardStatement.fillTemplate(type.toComparableSql("$0"), key),
                ShardStatement.of(SqlQuoting.quote(
                        shard.getPhysicalName(reference.parent().name()))),
                ShardStatement.join(" AND ", matches),
                ShardStatement.join(" OR ", nullTests),
                ShardStatement.of(SqlQuoting.toStringLiteral(reference.toString())));
    }

    /** The check evaluates the value again, in a scope that also has the parent's columns. */
    private ShardStatement getRepeatableSql(ParentReference reference, Span value)
            throws UnsupportedStatementException {
        boolean isVolatile = text.anyMatch(value, i -> text.getToken(i).is(":=") || Volatility.changesPerCall(text, i));
        boolean readsOwnRow = text.anyMatchOutsideSubqueries(value, i -> {
            SqlToken token = text.getToken(i);
            boolean isOfOtherTable = !text.isInsert()
                    && text.getToken(i - 1).is(".")
                    && !text.getToken(i - 2).matchesName(reference.label());
            return token.isName()
                    && !text.getToken(i + 1).is("(")
                    && !text.getToken(i + 1).is(".")
                    && !isOfOtherTable
                    && reference.isColumnName(token.text());
        });
        if (isVolatile || readsOwnRow) {
            throw reject(
                    reference, "its value is random or depends on a column", "Specify it as a literal or a parameter");
        }
        return getSql(value);
    }

    private ShardStatement getSql(Span span) {
        return new SqlRewriter(statement).build(span);
    }

    private static UnsupportedStatementException reject(ParentReference reference, String cause, String remedy) {
        return new UnsupportedStatementException(
                "Cannot check that the foreign key " + reference + " refers to a row with the same shard key: " + cause
                        + ". " + remedy + ", or add the shard key columns to the foreign key.");
    }
}

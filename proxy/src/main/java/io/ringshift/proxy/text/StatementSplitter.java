package io.ringshift.proxy.text;

import com.google.common.base.CharMatcher;
import io.ringshift.mysql.SqlDialect;
import io.ringshift.mysql.SqlScanner;
import io.ringshift.mysql.SqlToken;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.ShardStatement;
import java.util.List;
import java.util.Set;

/** Splits text at the semicolons between statements. It reads one at a time, since each may change {@code sql_mode}. */
public final class StatementSplitter {
    private static final Set<String> PROGRAM_TYPES = Set.of("PROCEDURE", "FUNCTION", "TRIGGER", "EVENT");
    private static final Set<String> OTHER_OBJECT_TYPES =
            Set.of("TABLE", "VIEW", "INDEX", "USER", "DATABASE", "SCHEMA");

    private final ShardStatement source;
    private int offset;
    private int parameterIndex;
    private boolean finished;

    public StatementSplitter(ShardStatement source) {
        this.source = source;
    }

    public boolean hasNext() {
        return !finished;
    }

    public ShardStatement readNext(SqlDialect dialect) {
        String sql = source.sql();
        if (offset == 0 && sql.indexOf(';') < 0) {
            finished = true;
            return source;
        }

        int start = offset;
        int firstParameterIndex = parameterIndex;
        SqlToken semicolon = findEnd(createScanner(offset, dialect));
        int end = semicolon.is(";") ? semicolon.start() : sql.length();
        offset = end + 1;
        finished = end == sql.length() || !hasStatementFrom(offset, dialect);
        List<BindValue> parameters = source.parameters();
        return new ShardStatement(
                sql.substring(start, end),
                parameters == null || parameterIndex == firstParameterIndex
                        ? null
                        : parameters.subList(firstParameterIndex, parameterIndex));
    }

    private SqlScanner createScanner(int from, SqlDialect dialect) {
        SqlScanner scanner = new SqlScanner(source.sql(), dialect, true);
        scanner.skipTo(from);
        return scanner;
    }

    /** Whether more than white space, semicolons and comments follows. */
    private boolean hasStatementFrom(int from, SqlDialect dialect) {
        String sql = source.sql();
        int index = CharMatcher.anyOf("; \t\n\r\f\013").negate().indexIn(sql, from);
        if (index < 0 || "#-/".indexOf(sql.charAt(index)) < 0) {
            return index >= 0;
        }
        SqlScanner lookahead = createScanner(index, dialect);
        SqlToken token = lookahead.readNext();
        while (token.kind() == SqlToken.Kind.COMMENT || token.is(";")) {
            token = lookahead.readNext();
        }
        return token.kind() != SqlToken.Kind.NONE;
    }

    /** Returns the semicolon that ends the statement, or the end of the text. */
    private SqlToken findEnd(SqlScanner tokens) {
        SqlToken token = readToken(tokens);
        boolean mayDefineProgram = token.is("CREATE") || token.is("ALTER");
        for (; !token.is(";") && token.kind() != SqlToken.Kind.NONE; token = readToken(tokens)) {
            if (mayDefineProgram && token.isAnyOf(PROGRAM_TYPES)) {
                return findEndOfProgram(tokens, token);
            }
            mayDefineProgram &= !token.isAnyOf(OTHER_OBJECT_TYPES);
        }
        return token;
    }

    /** A semicolon inside a compound statement belongs to the program. */
    private SqlToken findEndOfProgram(SqlScanner tokens, SqlToken programType) {
        CompoundStatementTracker blocks = new CompoundStatementTracker();
        SqlToken previous = programType;
        SqlToken token = readToken(tokens);
        while (token.kind() != SqlToken.Kind.NONE && !(token.is(";") && !blocks.isInsideBlock())) {
            SqlToken next = readToken(tokens);
            blocks.accept(previous, token, next);
            previous = token;
            token = next;
        }
        return token;
    }

    private SqlToken readToken(SqlScanner tokens) {
        SqlToken token = tokens.readNext();
        while (token.kind() == SqlToken.Kind.COMMENT || token.kind() == SqlToken.Kind.EXECUTABLE_COMMENT) {
            token = tokens.readNext();
        }
        parameterIndex += token.kind() == SqlToken.Kind.PARAMETER ? 1 : 0;
        return token;
    }
}

package io.ringshift.query.execute;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.ringshift.mysql.AdminConnection;
import io.ringshift.mysql.MetadataLocks;
import io.ringshift.mysql.MysqlException;
import io.ringshift.outbox.ChangeCaptureTriggers;
import io.ringshift.query.backend.BackendConnection;
import io.ringshift.query.backend.ExecutionContext;
import io.ringshift.query.backend.JdbcErrors;
import io.ringshift.query.ddl.DdlRewriter;
import io.ringshift.query.ddl.DdlStatement;
import io.ringshift.query.ddl.TableObjects;
import io.ringshift.query.result.QueryException;
import io.ringshift.query.sql.BindValue;
import io.ringshift.query.sql.ShardStatement;
import io.ringshift.query.sql.TokenizedStatement;
import io.ringshift.query.sql.UnsupportedStatementException;
import io.ringshift.ring.PendingSchemaChange;
import io.ringshift.ring.RingStore;
import io.ringshift.ring.Shard;
import io.ringshift.ring.TableRule;
import io.ringshift.ring.Topology;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;

/**
 * Applies a {@link DdlStatement} to every shard, resumably.
 *
 * <ol>
 *   <li>Validate the statement. Record it and the pending shards in the topology. No rebalance can start while the record exists.
 *   <li>Lock the first pending shard, and store a digest of its table definition. If a stored digest differs, the shard
 *       has already run the DDL.
 *   <li>Otherwise run the DDL there. Give a new broadcast table its change capture triggers. Remove the shard from the pending list, and repeat from step 2.
 *   <li>Clear the record after the last shard.
 * </ol>
 *
 * <p>Any process can finish an interrupted change by running the same statement.
 */
final class DdlExecutor {
    private static final int MAX_STATEMENT_LENGTH = 20_000;
    private static final int LOCK_TIMEOUT_SECONDS = 31_536_000;

    private final Router router;
    private final RingStore store;
    private final String statement;
    private DdlStatement ddl;

    @FunctionalInterface
    interface DdlSender {
        void send(BackendConnection connection, ShardStatement statement) throws QueryException;
    }

    DdlExecutor(Router router, DdlStatement ddl) {
        this.router = router;
        this.store = router.store;
        this.ddl = ddl;
        this.statement = getRecordedText(ddl);
    }

    /** The topology has room for a digest of a long definition, which identifies it as well. */
    private static String getRecordedText(DdlStatement ddl) {
        TokenizedStatement text = ddl.statement().text();
        String sql = text.getSourceText(new TokenizedStatement.Span(0, text.size()));
        return sql.length() <= MAX_STATEMENT_LENGTH || ddl.getKind() == DdlStatement.Kind.ALTER
                ? sql
                : text.getSourceText(new TokenizedStatement.Span(0, ddl.name().to()))
                        + " /* and so on, with the SHA-256 " + Hashing.sha256().hashString(sql, UTF_8) + " */";
    }

    /**
     * Runs the DDL on all pending shards through {@code sender}, and returns the topology in which the change is
     * complete. {@code validationSender} runs the statements that only check it.
     */
    Topology run(DdlSender sender, DdlSender validationSender) throws QueryException {
        if (statement.length() > MAX_STATEMENT_LENGTH || ddl.statement().text().parameterCount > 0) {
            throw new UnsupportedStatementException("DDL on a registered table must have no parameters, and at most "
                    + MAX_STATEMENT_LENGTH + " characters.");
        }
        Topology topology = registerChange(validationSender);
        long startEpoch = Objects.requireNonNull(topology.getSchemaChange()).epoch();
        for (PendingSchemaChange change = topology.getSchemaChange();
                change != null && change.epoch() == startEpoch;
                change = topology.getSchemaChange()) {
            Shard shard = topology.getShard(change.pendingShards().get(0));
            try (BackendConnection connection = router.backend.connect(shard)) {
                topology = applyToShard(connection, shard, change, sender);
            } catch (MysqlException e) {
                throw handleFailure(JdbcErrors.unwrap(e), shard, startEpoch);
            } catch (QueryException e) {
                throw handleFailure(e, shard, startEpoch);
            }
        }
        return topology;
    }

    private Topology registerChange(DdlSender validationSender) throws QueryException {
        while (true) {
            Topology current = store.read();
            ddl = ddl.resolveIn(current);
            PendingSchemaChange pendingChange = current.getSchemaChange();
            if (pendingChange != null) {
                if (!pendingChange.statement().equals(statement)) {
                    throw new UnsupportedStatementException(pendingChange.getRemedy());
                }
                return current;
            }
            if (current.getJob() != null) {
                throw DdlStatement.createRebalanceInProgressError();
            }
            if (current.isSplit()) {
                ddl.validate(current);
            }
            try {
                new RegistrationValidator(router, ddl, current, validationSender).validate();
            } catch (MysqlException e) {
                throw JdbcErrors.unwrap(e);
            }
            // This also aborts any slot freeze, which every process may do; the freeze's owner retries.
            store.compareAndSet(current.next(draft -> draft.freeze(null)
                    .schemaChange(new PendingSchemaChange(
                            draft.epoch(), ddl.table().name(), statement, getShardOrder(current), null))));
        }
    }

    private List<String> getShardOrder(Topology topology) {
        return ddl.getShardOrder(topology).stream().map(Shard::name).toList();
    }

    /** Applies {@code change} to its first pending shard, unless another process has already done so. */
    private Topology applyToShard(
            BackendConnection connection, Shard shard, PendingSchemaChange change, DdlSender sender)
            throws QueryException {
        acquireDdlLock(connection);
        TableObjects objects = readObjects(router, shard, ddl.table());
        String digest = computeDefinitionDigest(objects);
        if (change.previousDigest() != null && !change.previousDigest().equals(digest)) {
            installChangeCapture(shard);
            return replaceChange(change, change.withoutFirstPending());
        }
        PendingSchemaChange sent = change.withPreviousDigest(digest);
        Topology topology = replaceChange(change, sent);
        if (!sent.equals(topology.getSchemaChange())) {
            if (topology.getSchemaChange() == null) {
                throw new QueryException(
                        "Another process has completed or abandoned this schema change. Check the table's"
                                + " definition before retrying.");
            }
            return topology;
        }
        try {
            Shard home = topology.getHomeShard();
            boolean mayDifferFromHome = !shard.name().equals(home.name())
                    && topology.getShards().stream()
                            .anyMatch(each -> !each.suffix().isEmpty());
            TableObjects homeObjects = mayDifferFromHome ? readObjects(router, home, ddl.table()) : objects;
            sendWithRetries(
                    connection,
                    new DdlRewriter(ddl, topology, objects, homeObjects)
                            .rewrite(router.plans.getServerSettings().sqlMode()),
                    sender);
        } catch (QueryException e) {
            // Clear the digest: fixing the cause may alter the table, which must not be mistaken for this DDL having
            // run.
            if (connection.ping() && digest.equals(computeDefinitionDigest(readObjects(router, shard, ddl.table())))) {
                replaceChange(sent, sent.withPreviousDigest(null));
            }
            throw e;
        }
        installChangeCapture(shard);
        return replaceChange(sent, sent.withoutFirstPending());
    }

    /** Gives a new broadcast table on the home shard the triggers by which its writes reach the copies. */
    private void installChangeCapture(Shard shard) throws QueryException {
        if (ddl.getKind() == DdlStatement.Kind.CREATE_TABLE && ddl.table().derivedTableSpec() != null) {
            try (BackendConnection connection = router.backend.connect(shard)) {
                if (ChangeCaptureTriggers.installOnNewTable(
                        connection.toAdminConnection(), shard, store.read(), ddl.table())) {
                    router.derivedTableUpdater.startRelay();
                }
            }
        }
    }

    /** {@code sender} applies the application's session variables, so the application's {@code lock_wait_timeout} takes precedence. */
    static void sendWithRetries(BackendConnection connection, ShardStatement outgoing, DdlSender sender)
            throws QueryException {
        AdminConnection adminConnection = connection.toAdminConnection();
        try {
            adminConnection.update("SET lock_wait_timeout = " + MetadataLocks.TIMEOUT_SECONDS);
            MetadataLocks.runWithRetries(adminConnection, outgoing.sql(), MetadataLocks.MAX_ATTEMPTS, () -> {
                try {
                    sender.send(connection, outgoing);
                    return true;
                } catch (QueryException e) {
                    throw JdbcErrors.toUnchecked(adminConnection.getServerLabel(), e);
                }
            });
        } catch (MysqlException e) {
            throw JdbcErrors.unwrap(e);
        } catch (CancellationException e) {
            throw new QueryException(
                    QueryException.Kind.CANCELLED,
                    "Interrupted while waiting to retry DDL on shard "
                            + connection.shard().name(),
                    e);
        }
    }

    private Topology replaceChange(PendingSchemaChange expected, @Nullable PendingSchemaChange next) {
        return store.update(current -> expected.equals(current.getSchemaChange()) && !expected.equals(next)
                ? current.next(draft -> draft.freeze(null).schemaChange(next))
                : current);
    }

    /**
     * Waits for earlier DDL: a server keeps running a disconnected client's DDL, and holds its named lock until it ends.
     */
    static void acquireDdlLock(BackendConnection connection) throws QueryException {
        connection.execute(
                new ShardStatement(
                        "DO GET_LOCK(LEFT(SHA2(CONCAT('ringshift ddl ', DATABASE(), ' ', ?), 256), 64), ?)",
                        List.of(BindValue.ofObject(connection.shard().suffix()), BindValue.of(LOCK_TIMEOUT_SECONDS))),
                ExecutionContext.createDefault());
    }

    /** Reads on a separate connection, because the session's variables would change the definition's text. */
    static TableObjects readObjects(Router router, Shard shard, TableRule table) throws QueryException {
        try (BackendConnection connection = router.backend.connect(shard)) {
            return TableObjects.read(connection.toAdminConnection(), shard, table);
        } catch (MysqlException e) {
            throw JdbcErrors.unwrap(e);
        }
    }

    private String computeDefinitionDigest(TableObjects objects) {
        String definition = objects.definition().replaceFirst(" AUTO_INCREMENT=\\d+", "");
        return Hashing.sha256()
                .hashString(definition + (ddl.isAboutTrigger() ? objects.triggers() : ""), UTF_8)
                .toString();
    }

    /**
     * Returns the error to throw. If no shard has applied the change, clears it, so that it fails as on a single
     * server.
     */
    private QueryException handleFailure(QueryException error, Shard failedShard, long startEpoch) {
        Topology topology = store.read();
        PendingSchemaChange change = topology.getSchemaChange();
        if (change == null || change.epoch() != startEpoch) {
            return error;
        }
        if (change.previousDigest() == null && change.pendingShards().equals(getShardOrder(topology))) {
            replaceChange(change, null);
            return error;
        }
        return error.withMessage(
                QueryException.Kind.GENERAL,
                "Shard " + failedShard.name() + ": "
                        + String.valueOf(error.getMessage()).replaceFirst("\\.?$", ". ") + change.getRemedy());
    }
}

package io.ringshift.migrator.sync;

import com.google.common.collect.Maps;
import io.ringshift.connectors.kafka.KafkaSink;
import io.ringshift.connectors.mysql.bidirectional.BidirectionalSink;
import io.ringshift.connectors.mysql.endpoint.MysqlEndpoint;
import io.ringshift.connectors.mysql.pipeline.SinkConnector;
import io.ringshift.connectors.mysql.pipeline.SourceReader;
import io.ringshift.connectors.mysql.sink.MysqlSinkDatabase;
import io.ringshift.connectors.postgresql.PostgresDatabase;
import io.ringshift.mysql.Column;
import io.ringshift.mysql.DatabaseSchema;
import io.ringshift.mysql.ErrorCategory;
import io.ringshift.mysql.MysqlException;
import io.ringshift.mysql.TableDefinition;
import io.ringshift.replication.job.SyncSpec;
import io.ringshift.replication.job.SyncState;
import io.ringshift.ring.Shard;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The source and the target of a job's current replication direction. */
record SyncEndpoints(
        MysqlEndpoint source,
        SourceReader rows,
        SinkConnector target,
        @Nullable MysqlEndpoint mysqlTarget) implements AutoCloseable {
    static SyncEndpoints open(SyncSession session, SyncState state) {
        SyncSpec spec = state.getCurrentDirection();
        MysqlEndpoint source = session.createEndpoint(state.getSpec(), state.getOriginRole());
        SourceReader rows = new SourceReader(source);
        return switch (spec.to().kind()) {
            case CLUSTER, MYSQL -> {
                MysqlEndpoint endpoint = session.createEndpoint(
                        state.getSpec(), state.getOriginRole().getOpposite());
                SinkConnector sink = spec.twoWay()
                        ? new BidirectionalSink(source, endpoint, state, session::sendNotice)
                        : new MysqlSinkDatabase(endpoint, source, state);
                yield new SyncEndpoints(source, rows, sink, endpoint);
            }
            case POSTGRESQL -> {
                SinkConnector sink =
                        new PostgresDatabase(spec.to(), source, state, session.passwords(), session::sendNotice);
                yield new SyncEndpoints(source, rows, sink, null);
            }
            case KAFKA -> new SyncEndpoints(source, rows, new KafkaSink(spec.to(), rows, state), null);
        };
    }

    List<MysqlEndpoint> getMysqlEndpoints() {
        return mysqlTarget == null ? List.of(source) : List.of(source, mysqlTarget);
    }

    /** The MySQL servers whose load the throttle watches. */
    List<Shard> getServers() {
        return getMysqlEndpoints().stream()
                .flatMap(endpoint -> endpoint.getServers().stream())
                .distinct()
                .toList();
    }

    /** Returns the columns of each table on each MySQL server, except in a database that does not exist yet. */
    Map<Shard, Map<String, List<Column>>> readColumns() {
        Map<Shard, Map<String, List<Column>>> columns = new HashMap<>();
        for (MysqlEndpoint endpoint : getMysqlEndpoints()) {
            for (Shard server : endpoint.getServers()) {
                try {
                    DatabaseSchema schema = endpoint.call(server, DatabaseSchema::read);
                    columns.put(server, Maps.transformValues(schema.tables(), TableDefinition::columns));
                } catch (MysqlException e) {
                    if (!e.is(ErrorCategory.NO_DATABASE)) {
                        throw e;
                    }
                }
            }
        }
        return columns;
    }

    @Override
    public void close() {
        target.close();
    }
}

package io.ringshift.migrator;

import io.ringshift.sandbox.MysqlServer;
import io.ringshift.sandbox.SharedServers;
import java.util.ArrayList;
import java.util.List;

/** Prepares XA branches directly on servers, and rolls back those that a test leaves prepared. */
public final class XaBranches implements AutoCloseable {
    private final List<Branch> branches = new ArrayList<>();

    /** A prepared branch, which another connection ends. */
    public final class Branch {
        private final MysqlServer server;
        private final String xid;

        private Branch(MysqlServer server, String xid) {
            this.server = server;
            this.xid = xid;
        }

        public void commit() {
            end("XA COMMIT ");
        }

        public void rollBack() {
            end("XA ROLLBACK ");
        }

        private void end(String verb) {
            server.execute("", verb + xid);
            branches.remove(this);
        }
    }

    /** Prepares the branch of another application. Leading {@code SET} statements run before it starts. */
    public Branch prepare(MysqlServer server, String database, String... statements) {
        return prepareWithXid("'" + SharedServers.uniqueName("xa") + "'", server, database, statements);
    }

    public Branch prepareWithXid(String xid, MysqlServer server, String database, String... statements) {
        List<String> script = new ArrayList<>(List.of(statements));
        script.add(
                (int) script.stream().takeWhile(sql -> sql.startsWith("SET ")).count(), "XA START " + xid);
        script.addAll(List.of("XA END " + xid, "XA PREPARE " + xid));
        server.execute(database, script.toArray(String[]::new));
        Branch branch = new Branch(server, xid);
        branches.add(branch);
        return branch;
    }

    @Override
    public void close() {
        List.copyOf(branches).forEach(Branch::rollBack);
    }
}

package io.ringshift.proxy;

import io.ringshift.router.BuiltInFunctionsTest;
import io.ringshift.router.CoordinatedWriteTest;
import io.ringshift.router.CrossShardQueryTest;
import io.ringshift.router.DifferentialFixture;
import io.ringshift.router.GatherTest;
import io.ringshift.router.JoinAnswersTest;
import io.ringshift.router.QuerySemanticsTest;
import io.ringshift.router.SameAnswersTest;
import io.ringshift.router.SpillTest;
import io.ringshift.router.VitessPlannerTest;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;

/** Runs the driver's comparisons with one server through a proxy. A subclass selects the protocol. */
@Tag("long")
abstract class ProxiedSuites {
    /** Returns the options of Connector/J that select the protocol. */
    abstract String getClientOptions();

    @Nested
    class SameAnswers extends SameAnswersTest {
        @Override
        public DifferentialFixture createFixture(DifferentialFixture.State state, boolean outbox) {
            return new ProxiedFixture(state, outbox, getClientOptions());
        }
    }

    @Nested
    class JoinAnswers extends JoinAnswersTest {
        @Override
        public DifferentialFixture createFixture(DifferentialFixture.State state, boolean outbox) {
            return new ProxiedFixture(state, outbox, getClientOptions());
        }
    }

    @Nested
    class CoordinatedWrite extends CoordinatedWriteTest {
        @Override
        public DifferentialFixture createFixture(DifferentialFixture.State state, boolean outbox) {
            return new ProxiedFixture(state, outbox, getClientOptions());
        }

        /** No test here, because it calls the driver's Java API. */
        @Override
        protected void explainShowsTheQueryOfAWrite() {}

        @Override
        protected String getLocalFileRemedy() {
            return "must be enabled on both the client and server sides";
        }
    }

    @Nested
    class Gather extends GatherTest {
        @Override
        public DifferentialFixture createFixture(DifferentialFixture.State state, boolean outbox) {
            return new ProxiedFixture(state, outbox, getClientOptions());
        }

        /** No test here, because Connector/J reads all rows of a result at once, and so gets the deadlock from the query. */
        @Override
        protected void deadlockInUnreadRowsFailsCommit(boolean closesFirst) {}
    }

    @Nested
    class Spill extends SpillTest {
        @Override
        public DifferentialFixture createFixture(DifferentialFixture.State state, boolean outbox) {
            return new ProxiedFixture(state, outbox, getClientOptions());
        }
    }

    @Nested
    class QuerySemantics extends QuerySemanticsTest {
        @Override
        public DifferentialFixture createFixture(DifferentialFixture.State state, boolean outbox) {
            return new ProxiedFixture(state, outbox, getClientOptions());
        }
    }

    @Nested
    class CrossShardQuery extends CrossShardQueryTest {
        @Override
        public DifferentialFixture createFixture(DifferentialFixture.State state, boolean outbox) {
            return new ProxiedFixture(state, outbox, getClientOptions());
        }
    }

    @Nested
    class BuiltInFunctions extends BuiltInFunctionsTest {
        @Override
        public DifferentialFixture createFixture(DifferentialFixture.State state, boolean outbox) {
            return new ProxiedFixture(state, outbox, getClientOptions());
        }

        /** The proxy calls a loopback client localhost, which a server with {@code skip_name_resolve} does not. */
        @Override
        protected String adaptQuery(String query) {
            return query.replaceAll("\\b(SESSION_|SYSTEM_)?USER\\(\\)", "REPLACE($0, 'localhost', '127.0.0.1')");
        }
    }

    @Nested
    class VitessPlanner extends VitessPlannerTest {
        @Override
        public DifferentialFixture createFixture(DifferentialFixture.State state, boolean outbox) {
            return new ProxiedFixture(state, outbox, getClientOptions());
        }
    }
}

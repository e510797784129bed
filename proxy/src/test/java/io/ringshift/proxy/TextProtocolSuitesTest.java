package io.ringshift.proxy;

import io.ringshift.router.DifferentialFixture;
import io.ringshift.router.SessionAnswersTest;
import org.junit.jupiter.api.Nested;

class TextProtocolSuitesTest extends ProxiedSuites {
    @Override
    String getClientOptions() {
        return "useServerPrepStmts=false";
    }

    @Nested
    class SessionAnswers extends SessionAnswersTest {
        @Override
        public DifferentialFixture createFixture(DifferentialFixture.State state, boolean outbox) {
            return new ProxiedFixture(state, outbox, getClientOptions());
        }
    }
}

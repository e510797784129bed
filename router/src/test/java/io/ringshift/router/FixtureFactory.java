package io.ringshift.router;

/** Implemented by the suites that the proxy's tests run again, which override it to connect through a proxy. */
public interface FixtureFactory {
    default DifferentialFixture createFixture(DifferentialFixture.State state, boolean outbox) {
        return new DifferentialFixture(state, outbox);
    }

    default DifferentialFixture createFixture(DifferentialFixture.State state) {
        return createFixture(state, false);
    }
}

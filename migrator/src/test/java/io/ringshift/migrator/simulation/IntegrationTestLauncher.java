package io.ringshift.migrator.simulation;

import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;

/** Runs the test of {@code cluster} that the argument names as {@code Class#method}, and prints how it ended. */
final class IntegrationTestLauncher {
    private IntegrationTestLauncher() {}

    public static void main(String[] arguments) {
        SummaryGeneratingListener listener = new SummaryGeneratingListener();
        LauncherFactory.create()
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(DiscoverySelectors.selectMethod("io.ringshift.cluster." + arguments[0]))
                                .build(),
                        listener);
        listener.getSummary()
                .getFailures()
                .forEach(failure -> System.out.println(arguments[0] + " fails with "
                        + failure.getException().getClass().getSimpleName()));
        System.exit(0);
    }
}

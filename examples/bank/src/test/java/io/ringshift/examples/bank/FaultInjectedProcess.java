package io.ringshift.examples.bank;

import com.google.common.collect.ConcurrentHashMultiset;
import com.google.common.collect.Multiset;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.function.BooleanSupplier;

/** Keeps one program running, and kills or pauses it at random moments. */
final class FaultInjectedProcess implements AutoCloseable {
    enum Fault {
        KILL,
        PAUSE,
        /**
         * Longer than the ZooKeeper session timeout, the barrier timeout and the retention of deduplication records.
         */
        LONG_PAUSE
    }

    private static final List<Fault> FAULT_DISTRIBUTION =
            List.of(Fault.KILL, Fault.KILL, Fault.PAUSE, Fault.PAUSE, Fault.PAUSE, Fault.LONG_PAUSE);

    final Multiset<Fault> injectedFaults = ConcurrentHashMultiset.create();

    private final Callable<BankProcess> launcher;
    private final Random random;
    private volatile BankProcess program;

    FaultInjectedProcess(Callable<BankProcess> launcher, long seed) throws Exception {
        this.launcher = launcher;
        this.random = new Random(seed);
        this.program = launcher.call();
    }

    BankProcess getProcess() {
        return program;
    }

    /** Injects random faults while {@code shouldContinue} is true. The process is running on return. */
    void injectRandomFaults(BooleanSupplier shouldContinue) throws Exception {
        List<Fault> remainingFaults = new ArrayList<>();
        while (shouldContinue.getAsBoolean()) {
            if (remainingFaults.isEmpty()) {
                remainingFaults.addAll(FAULT_DISTRIBUTION);
            }
            Thread.sleep(1000 + random.nextInt(4000));
            injectFault(remainingFaults.remove(random.nextInt(remainingFaults.size())));
        }
    }

    /** Returns once the program runs again. */
    void injectFault(Fault fault) throws Exception {
        if (fault == Fault.KILL) {
            program.kill();
            injectedFaults.add(fault);
            program = launcher.call();
        } else {
            program.pause();
            injectedFaults.add(fault);
            Thread.sleep(random.nextInt(2000) + (fault == Fault.LONG_PAUSE ? 12_000 : 0));
            program.resume();
        }
    }

    @Override
    public void close() {
        program.close();
    }
}

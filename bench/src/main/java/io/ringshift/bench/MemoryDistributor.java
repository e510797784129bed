package io.ringshift.bench;

import java.util.concurrent.atomic.AtomicLong;
import me.ahoo.cosid.segment.IdSegmentDistributor;

/** Gives CosId its ranges from memory, so that it never waits for a server. */
final class MemoryDistributor implements IdSegmentDistributor {
    private final long step;
    private final AtomicLong maxId = new AtomicLong();

    MemoryDistributor(long step) {
        this.step = step;
    }

    @Override
    public String getNamespace() {
        return "bench";
    }

    @Override
    public String getName() {
        return "step" + step;
    }

    @Override
    public long getStep() {
        return step;
    }

    @Override
    public long nextMaxId(long count) {
        return maxId.addAndGet(count);
    }
}

package io.ringshift.bench.shardingsphere.proxy;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.util.Collection;
import java.util.Properties;
import java.util.zip.CRC32;
import org.apache.shardingsphere.sharding.api.sharding.standard.PreciseShardingValue;
import org.apache.shardingsphere.sharding.api.sharding.standard.RangeShardingValue;
import org.apache.shardingsphere.sharding.api.sharding.standard.StandardShardingAlgorithm;

/** Routes an integer key by ringshift's slot formula, so that both proxies use the same rows on the same servers. */
public final class SlotShardingAlgorithm implements StandardShardingAlgorithm<Comparable<?>> {
    private String[] shardBySlot = {};

    @Override
    public void init(Properties properties) {
        shardBySlot = properties
                .getProperty("shard-index-by-slot")
                .chars()
                .mapToObj(digit -> ("s" + (char) digit).intern())
                .toArray(String[]::new);
    }

    @Override
    public String doSharding(Collection<String> shardNames, PreciseShardingValue<Comparable<?>> key) {
        CRC32 checksum = new CRC32();
        checksum.update(key.getValue().toString().getBytes(US_ASCII));
        return shardBySlot[(int) (checksum.getValue() * 2654435761L) >>> 18];
    }

    @Override
    public Collection<String> doSharding(Collection<String> shardNames, RangeShardingValue<Comparable<?>> keyRange) {
        return shardNames;
    }
}

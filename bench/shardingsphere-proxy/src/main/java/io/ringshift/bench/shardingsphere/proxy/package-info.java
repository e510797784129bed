/** The sharding rule that the benchmark gives ShardingSphere-Proxy. */
@NullMarked
package io.ringshift.bench.shardingsphere.proxy;

import org.jspecify.annotations.NullMarked;

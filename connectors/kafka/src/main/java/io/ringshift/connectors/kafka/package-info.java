/** Kafka as the target of a job, in Debezium's JSON envelope. */
@NullMarked
package io.ringshift.connectors.kafka;

import org.jspecify.annotations.NullMarked;

package io.ringshift.connectors.kafka;

import io.ringshift.connectors.mysql.pipeline.SourceReader;

/**
 * What all topics of one run of a job share.
 *
 * @param prefix the prefix of the topic names
 */
record KafkaSession(KafkaClients clients, TransactionalProducer producer, SourceReader sources, String prefix) {}

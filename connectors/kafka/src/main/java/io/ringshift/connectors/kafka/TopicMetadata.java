package io.ringshift.connectors.kafka;

import io.ringshift.ring.VersionedJson;
import org.apache.kafka.common.utils.Utils;

/**
 * A topic as the job first saw it.
 *
 * @param id changes if it is deleted and created again
 * @param partitions the job uses none that are added later, since a key that changed its partition would lose its order
 */
record TopicMetadata(String name, String id, int partitions) {
    /** Where Kafka's own producer would put the key. */
    int getPartition(byte[] key) {
        return Utils.toPositive(Utils.murmur2(key)) % partitions;
    }

    VersionedJson writeTo(VersionedJson document) {
        return document.put("topic", name).put("id", id).put("partitions", partitions);
    }

    static TopicMetadata from(VersionedJson topic) {
        return new TopicMetadata(topic.getString("topic"), topic.getString("id"), (int) topic.getLong("partitions"));
    }
}

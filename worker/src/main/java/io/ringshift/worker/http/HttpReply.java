package io.ringshift.worker.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.ring.VersionedJson;

/** The status, content type and body of an HTTP response. */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record HttpReply(int status, String contentType, byte[] body) {
    public static final HttpReply NO_SUCH_PATH = error(404, "Unknown path. Valid paths: /health, /metrics, /ids/TAG.");

    public static HttpReply json(int status, String json) {
        return new HttpReply(status, "application/json", json.getBytes(UTF_8));
    }

    public static HttpReply error(int status, String message) {
        return json(
                status,
                new VersionedJson()
                        .put("error", new VersionedJson().put("status", status).put("message", message))
                        .toJson());
    }
}

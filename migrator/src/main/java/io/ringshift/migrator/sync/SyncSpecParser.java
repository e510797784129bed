package io.ringshift.migrator.sync;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.ringshift.connectors.kafka.KafkaUrl;
import io.ringshift.connectors.mysql.transform.TransformQuery;
import io.ringshift.connectors.postgresql.PostgresUrl;
import io.ringshift.mysql.MysqlUrl;
import io.ringshift.replication.job.EndpointConfig;
import io.ringshift.replication.job.SyncSpec;
import io.ringshift.replication.job.TableSpec;
import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.NameValidator;
import io.ringshift.ring.RingshiftException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Reads a job's YAML file. */
public final class SyncSpecParser {
    private static final int MAX_FILE_BYTES = 256 << 10;
    private static final List<String> JOB_KEYS = List.of(
            "name",
            "from",
            "to",
            "tables",
            "two-way",
            "from-password-env",
            "from-password-file",
            "to-password-env",
            "to-password-file",
            "to-config");
    private static final List<String> TABLE_KEYS =
            List.of("source", "target", "select", "skip", "key", "primary-key", "reverse", "modulo");

    private SyncSpecParser() {}

    public static SyncSpec read(Path file) {
        try (InputStream in = Files.newInputStream(file)) {
            byte[] bytes = in.readNBytes(MAX_FILE_BYTES + 1);
            if (bytes.length > MAX_FILE_BYTES) {
                throw RingshiftException.usage(
                        ErrorCode.LIMIT_EXCEEDED,
                        file + " is larger than 256 KiB. Use a pattern to match many tables, or split the job.");
            }
            return parse(
                    file.toString(),
                    UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes)).toString());
        } catch (CharacterCodingException e) {
            throw RingshiftException.usage(ErrorCode.INVALID_FILE, file + " is not UTF-8. Convert it to UTF-8.");
        } catch (IOException e) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_FILE, "The file " + file + " cannot be read. Check its path and permissions.");
        }
    }

    public static SyncSpec parse(String file, String text) {
        YamlNode.Entries job = YamlNode.parse(file, text).readEntries(JOB_KEYS);
        SyncSpec spec = new SyncSpec(
                job.get("name").read(name -> NameValidator.requireValid("job", name)),
                parseEndpoint(job, "from"),
                parseEndpoint(job, "to"),
                job.get("tables").getItems().stream()
                        .map(SyncSpecParser::parseTable)
                        .toList(),
                job.find("two-way")
                        .map(value -> value.read(SyncSpecParser::parseBoolean))
                        .orElse(false));
        if (!spec.from().isMysql()) {
            throw job.get("from").createError("'from' must be mysql:// URLs or 'cluster'.");
        }
        if (spec.to().urls().size() > 1) {
            throw job.get("to")
                    .createError("a job must have exactly one target. Use 'cluster' to distribute rows over"
                            + " shards, or create a job for each server.");
        }
        if (spec.to().configFile() != null && spec.to().kind() != EndpointConfig.Kind.KAFKA) {
            throw job.get("to-config").createError("'to-config' is valid only for a Kafka target.");
        }
        if (spec.twoWay()
                && (spec.from().urls().size() != 1
                        || spec.to().kind() != EndpointConfig.Kind.MYSQL
                        || spec.tables().stream().anyMatch(table -> table.select() != null || table.archive()))) {
            throw job.get("two-way")
                    .createError("a two-way job requires one mysql:// URL each in 'from' and 'to', and supports"
                            + " neither 'select' nor 'skip'.");
        }
        return spec;
    }

    private static EndpointConfig parseEndpoint(YamlNode.Entries job, String endpointKey) {
        List<YamlNode> items = job.get(endpointKey).getItems();
        List<EndpointConfig.Kind> kinds = items.stream()
                .map(item -> item.read(SyncSpecParser::parseEndpointKind))
                .distinct()
                .toList();
        List<String> urls = items.stream().map(YamlNode::getText).distinct().toList();
        if (kinds.size() > 1 || urls.size() < items.size()) {
            throw job.get(endpointKey).createError("a list must contain only mysql:// URLs, without duplicates.");
        }
        return new EndpointConfig(
                kinds.get(0),
                kinds.get(0) == EndpointConfig.Kind.CLUSTER ? List.of() : urls,
                job.getText(endpointKey + "-password-env"),
                toAbsolutePath(job.getText(endpointKey + "-password-file")),
                toAbsolutePath(job.getText(endpointKey + "-config")));
    }

    private static @Nullable String toAbsolutePath(@Nullable String file) {
        return file == null ? null : Path.of(file).toAbsolutePath().toString();
    }

    private static EndpointConfig.Kind parseEndpointKind(String url) {
        if (MysqlUrl.containsPassword(url)) {
            throw new IllegalArgumentException(
                    "a job is stored in ZooKeeper, so its URLs must not contain a password. Set"
                            + " RINGSHIFT_PASSWORD, or use the keys that end in -password-env or"
                            + " -password-file.");
        }
        String scheme = url.toLowerCase(Locale.ROOT).replaceFirst("(?s)://.*", "://");
        return switch (scheme) {
            case "cluster" -> EndpointConfig.Kind.CLUSTER;
            case "mysql://" -> {
                MysqlUrl.parse(url);
                yield EndpointConfig.Kind.MYSQL;
            }
            case "postgresql://", "postgres://" -> {
                PostgresUrl.parse(url);
                yield EndpointConfig.Kind.POSTGRESQL;
            }
            case "kafka://" -> {
                KafkaUrl.parse(url);
                yield EndpointConfig.Kind.KAFKA;
            }
            default ->
                throw new IllegalArgumentException(
                        "expected 'cluster', or a URL that begins with mysql://, postgresql:// or kafka://.");
        };
    }

    private static TableSpec parseTable(YamlNode node) {
        YamlNode.Entries table = node.readEntries(TABLE_KEYS);
        List<YamlNode> skipped = table.find("skip").map(YamlNode::getItems).orElse(List.of());
        for (YamlNode change : skipped) {
            if (!change.getText().equalsIgnoreCase("delete")) {
                throw change.createError("only 'delete' can be skipped.");
            }
        }
        String target = table.getText("target");
        if (target != null && target.contains("*")) {
            throw table.get("target")
                    .createError(
                            "'target' must be one table, without '*'. Omit it, so that each table keeps its name.");
        }
        return new TableSpec(
                table.get("source").getText(),
                target,
                parseSelect(table, "select"),
                !skipped.isEmpty(),
                table.getText("key"),
                table.find("primary-key").map(YamlNode::getItems).orElse(List.of()).stream()
                        .map(YamlNode::getText)
                        .toList(),
                parseSelect(table, "reverse"),
                table.getText("modulo"),
                null,
                List.of());
    }

    private static @Nullable String parseSelect(YamlNode.Entries table, String key) {
        table.find(key).ifPresent(sql -> sql.read(TransformQuery::parse));
        return table.getText(key);
    }

    private static boolean parseBoolean(String value) {
        return switch (value.toLowerCase(Locale.ROOT)) {
            case "true", "yes" -> true;
            case "false", "no" -> false;
            default -> throw new IllegalArgumentException("expected true or false.");
        };
    }
}

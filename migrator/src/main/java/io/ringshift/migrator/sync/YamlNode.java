package io.ringshift.migrator.sync;

import io.ringshift.ring.ErrorCode;
import io.ringshift.ring.RingshiftException;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.snakeyaml.engine.v2.api.LoadSettings;
import org.snakeyaml.engine.v2.api.lowlevel.Compose;
import org.snakeyaml.engine.v2.api.lowlevel.Parse;
import org.snakeyaml.engine.v2.events.CollectionEndEvent;
import org.snakeyaml.engine.v2.events.CollectionStartEvent;
import org.snakeyaml.engine.v2.events.Event;
import org.snakeyaml.engine.v2.exceptions.Mark;
import org.snakeyaml.engine.v2.exceptions.MarkedYamlEngineException;
import org.snakeyaml.engine.v2.exceptions.YamlEngineException;
import org.snakeyaml.engine.v2.nodes.MappingNode;
import org.snakeyaml.engine.v2.nodes.Node;
import org.snakeyaml.engine.v2.nodes.NodeTuple;
import org.snakeyaml.engine.v2.nodes.ScalarNode;
import org.snakeyaml.engine.v2.nodes.SequenceNode;

/**
 * A node of a YAML file, whose errors name its line. They never quote a value, which could be a password.
 *
 * @param subject how errors name the node, such as by its key
 */
record YamlNode(String file, Node node, String subject) {
    /** Quoted text and comments are matched so that they are skipped. YAML takes a no-break space for a letter. */
    private static final Pattern NO_BREAK_SPACE =
            Pattern.compile("'[^']*+'|\"[^\"]*+\"|`[^`]*+`|(?<![^ \\t])#.*+|(?<space>[\u00A0\u2007\u202F])");

    private static final int MAX_DEPTH = 10;

    /** The keys of a mapping, in lower case. */
    record Entries(YamlNode mapping, Map<String, YamlNode> values) {
        Optional<YamlNode> find(String key) {
            return Optional.ofNullable(values.get(key));
        }

        YamlNode get(String key) {
            return find(key).orElseThrow(() -> mapping.createError("'" + key + "' is missing."));
        }

        @Nullable
        String getText(String key) {
            return find(key).map(YamlNode::getText).orElse(null);
        }
    }

    static YamlNode parse(String file, String text) {
        rejectNoBreakSpaces(file, text);
        LoadSettings settings = LoadSettings.builder().build();
        try {
            int depth = 0;
            for (Event event : new Parse(settings).parseString(text)) {
                depth += event instanceof CollectionStartEvent ? 1 : event instanceof CollectionEndEvent ? -1 : 0;
                if (depth > MAX_DEPTH) {
                    throw createError(
                            file,
                            event.getStartMark(),
                            "lists and mappings exceed the maximum nesting depth of " + MAX_DEPTH + ".");
                }
            }
            return new YamlNode(
                    file,
                    new Compose(settings)
                            .composeString(text)
                            .orElseThrow(() -> RingshiftException.usage(ErrorCode.INVALID_FILE, file + " is empty.")),
                    "the file");
        } catch (MarkedYamlEngineException e) {
            throw createError(file, e.getProblemMark(), "invalid YAML: " + e.getProblem() + ".");
        } catch (YamlEngineException e) {
            throw RingshiftException.usage(
                    ErrorCode.INVALID_FILE, file + " is not valid YAML: " + e.getMessage() + ".");
        }
    }

    /** The parser would report one on a later line, or keep it in a name. */
    private static void rejectNoBreakSpaces(String file, String text) {
        List<String> lines = text.lines().toList();
        for (int index = 0; index < lines.size(); index++) {
            Matcher matcher = NO_BREAK_SPACE.matcher(lines.get(index));
            while (matcher.find()) {
                if (matcher.group("space") != null) {
                    throw RingshiftException.usage(
                            ErrorCode.INVALID_FILE,
                            "%s, line %d: column %d has a no-break space (U+%04X). Replace it with a plain space."
                                    .formatted(file, index + 1, matcher.start() + 1, (int)
                                            matcher.group().charAt(0)));
                }
            }
        }
    }

    Entries readEntries(List<String> allowedKeys) {
        requireValue();
        if (!(node instanceof MappingNode mapping)) {
            throw createError("expected keys with values, such as '" + allowedKeys.get(0) + ": ...'.");
        }
        Map<String, YamlNode> values = new HashMap<>();
        for (NodeTuple entry : mapping.getValue()) {
            YamlNode key = new YamlNode(file, entry.getKeyNode(), "a key");
            String name = key.getText().toLowerCase(Locale.ROOT);
            if (!allowedKeys.contains(name)) {
                throw key.createError("unknown key" + (name.matches("[\\w -]{1,40}") ? " '" + key.getText() + "'" : "")
                        + ". Valid keys are " + String.join(", ", allowedKeys) + ".");
            }
            if (values.put(name, new YamlNode(file, entry.getValueNode(), "'" + name + "'")) != null) {
                throw key.createError("'" + name + "' is given twice.");
            }
        }
        return new Entries(this, values);
    }

    /** Returns the items of a list. A scalar is treated as a list of one item. */
    List<YamlNode> getItems() {
        if (!(node instanceof SequenceNode list)) {
            return List.of(this);
        }
        if (list.getValue().isEmpty()) {
            throw createError(subject + " is an empty list.");
        }
        return list.getValue().stream()
                .map(item -> new YamlNode(file, item, "an item of " + subject))
                .toList();
    }

    String getText() {
        requireValue();
        if (node instanceof ScalarNode scalar) {
            return scalar.getValue().strip();
        }
        throw createError(subject + " must be a single value.");
    }

    private void requireValue() {
        if (node instanceof ScalarNode scalar
                && (scalar.getValue().isBlank()
                        || (scalar.isPlain() && scalar.getValue().matches("~|null|Null|NULL")))) {
            throw createError(subject + " has no value.");
        }
    }

    /** Parses the node's text with {@code reader}, and adds the line number to any error that it throws. */
    <T> T read(Function<String, T> reader) {
        String text = getText();
        try {
            return reader.apply(text);
        } catch (IllegalArgumentException | RingshiftException e) {
            throw createError(String.valueOf(e.getMessage()));
        }
    }

    RingshiftException createError(String problem) {
        return createError(file, node.getStartMark(), problem);
    }

    private static RingshiftException createError(String file, Optional<Mark> position, String problem) {
        return RingshiftException.usage(
                ErrorCode.INVALID_FILE,
                file + position.map(mark -> ", line " + (mark.getLine() + 1)).orElse("") + ": " + problem);
    }
}

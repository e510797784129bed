package io.ringshift.shell.render;

import static org.assertj.core.api.Assertions.assertThat;

import io.ringshift.ring.Shard;
import io.ringshift.ring.SlotMove;
import io.ringshift.ring.SlotSet;
import java.util.List;
import org.junit.jupiter.api.Test;

class PicturesTest {
    private static final String MARKUP = "<script>\"'&</td>";
    private static final List<SlotMove> MOVES = List.of(new SlotMove("s0", "s1", SlotSet.range(4096, 8191)));

    private static Shard createShard(String name, SlotSet slots) {
        return new Shard(name, "mysql://admin@db/" + MARKUP, 1, "", null, null, slots);
    }

    @Test
    void diffIsIndependentOfCutoverProgress() {
        for (SlotSet switched : List.of(SlotSet.NONE, SlotSet.range(4096, 5000), SlotSet.range(4096, 8191))) {
            RingDiff diff = RingDiff.of(
                    List.of(createShard("s0", SlotSet.ALL.minus(switched)), createShard("s1", switched)), MOVES);

            assertThat(RingRenderer.of(diff))
                    .isEqualTo("before [" + "A".repeat(64) + "]\nafter  [" + "A".repeat(16) + "B".repeat(16)
                            + "A".repeat(32) + "]");
        }
    }

    @Test
    void diffIncludesRemovedShard() {
        RingDiff diff = RingDiff.of(List.of(createShard("s1", SlotSet.ALL)), MOVES);

        assertThat(diff.shardDiffs())
                .map(shardDiff -> shardDiff.shard() + " " + shardDiff.before().amount() + " "
                        + shardDiff.after().amount())
                .containsExactly("s1 75.0% 100.0%", "s0 25.0% 0.0%");
    }

    @Test
    void reportEscapesTextAndLoadsNoExternalResources() {
        String html = new HtmlReport(MARKUP)
                .addHeading(MARKUP)
                .addParagraph(MARKUP)
                .addProperties(List.of(List.of(MARKUP, MARKUP)))
                .addTable(List.of(List.of(MARKUP), List.of(MARKUP)), 0)
                .addRingDiff(
                        RingDiff.of(List.of(createShard("s0", SlotSet.ALL), createShard("s1", SlotSet.NONE)), MOVES),
                        MARKUP)
                .toHtml();

        assertThat(html)
                .contains("&lt;script&gt;&quot;&#39;&amp;&lt;/td&gt;", "stroke-dasharray=\"0 4096 4096 16384\"")
                .doesNotContain("<script", "src=", "href=", "url(", "@import");
    }
}

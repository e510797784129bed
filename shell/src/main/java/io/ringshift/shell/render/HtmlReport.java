package io.ringshift.shell.render;

import com.google.common.html.HtmlEscapers;
import io.ringshift.ring.SlotHash;
import io.ringshift.ring.SlotSet;
import io.ringshift.shell.output.TextFormatter;
import java.util.List;
import java.util.Locale;
import java.util.StringJoiner;

/**
 * Builds a self-contained HTML page with no scripts or external resources. All methods take plain text and escape it.
 */
public final class HtmlReport {
    /** The Content-Security-Policy makes the browser block scripts and external resources. */
    private static final String HEAD = """
            <!DOCTYPE html>
            <html lang="en">
            <meta charset="utf-8">
            <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
            <meta name="viewport" content="width=device-width, initial-scale=1">
            <style>
            body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 56rem;
                   margin: 2rem auto; padding: 0 1rem; print-color-adjust: exact }
            h1 { font-size: 1.6rem; margin-bottom: 0 }
            h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
            table { border-collapse: collapse; width: 100% }
            th, td { text-align: left; vertical-align: top; padding: .3rem 1rem .3rem 0; border-bottom: 1px solid #dde2e8 }
            th { color: #566170; font-weight: 600 }
            td { overflow-wrap: break-word }
            section { overflow-x: auto }
            .facts th { width: 9rem }
            .facts td, .url { overflow-wrap: anywhere }
            .number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
            .name { white-space: nowrap }
            .url { font-size: .85em; padding-top: .45rem }
            .bar { width: 15% }
            .bar div, .mark { height: .8em; border-radius: 2px; display: inline-block }
            .mark { width: .8em; margin-right: .5em }
            .rings { display: flex; justify-content: space-evenly; margin: 1rem 0 }
            svg { width: 42%; max-width: 15rem }
            </style>
            """;

    /** The first shards' colours differ for colour-blind readers too. */
    private static final List<String> COLORS =
            List.of("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00");

    /** The golden angle keeps any number of further hues apart. */
    private static final double HUE_STEP = 137.5;

    private final StringBuilder html = new StringBuilder(HEAD);

    public HtmlReport(String title) {
        html.append(renderElement("title", title))
                .append('\n')
                .append(renderElement("h1", title))
                .append('\n');
    }

    public HtmlReport addHeading(String text) {
        html.append(renderElement("h2", text)).append('\n');
        return this;
    }

    public HtmlReport addParagraph(String text) {
        html.append(renderElement("p", text)).append('\n');
        return this;
    }

    /** Rows of a name and a value. */
    public HtmlReport addProperties(List<List<String>> properties) {
        html.append("<table class=\"facts\">\n");
        properties.forEach(
                property -> appendRow(renderElement("th", property.get(0)) + renderElement("td", property.get(1))));
        html.append("</table>\n");
        return this;
    }

    /** Adds a table. The first row holds the headings; columns from index {@code firstNumericColumn} on are numeric. */
    public HtmlReport addTable(List<List<String>> rows, int firstNumericColumn) {
        html.append("<section><table>\n");
        for (int i = 0; i < rows.size(); i++) {
            StringBuilder cells = new StringBuilder();
            for (int column = 0; column < rows.get(i).size(); column++) {
                cells.append(renderCell(
                        i == 0 ? "th" : "td",
                        column < firstNumericColumn ? "name" : "number",
                        rows.get(i).get(column)));
            }
            appendRow(cells.toString());
        }
        html.append("</table></section>\n");
        return this;
    }

    /** The ring and the balance, before and after. */
    public HtmlReport addRingDiff(RingDiff diff, String afterLabel) {
        html.append("<div class=\"rings\">\n")
                .append(renderRing("Before", diff.getSlotsBefore()))
                .append(renderRing(afterLabel, diff.getSlotsAfter()))
                .append("</div>\n<section><table>\n");
        appendRow(renderElement("th", "Shard") + renderElement("th", "URL") + renderCell("th", "number", "Weight")
                + renderCell("th", "number", "Before") + "<th></th>" + renderCell("th", "number", afterLabel)
                + "<th></th>");
        double maxShare = diff.getMaxShare();
        for (int i = 0; i < diff.shardDiffs().size(); i++) {
            RingDiff.ShardDiff shardDiff = diff.shardDiffs().get(i);
            appendRow("<td class=\"name\"><span class=\"mark\" style=\"background:" + getColor(i) + "\"></span>"
                    + escapeHtml(shardDiff.shard()) + "</td>" + renderCell("td", "url", shardDiff.url())
                    + renderCell("td", "number", shardDiff.weight()) + renderBar(shardDiff.before(), maxShare, i)
                    + renderBar(shardDiff.after(), maxShare, i));
        }
        html.append("</table></section>\n");
        return this;
    }

    public String toHtml() {
        return html + "</html>\n";
    }

    private static String renderBar(RingDiff.Allocation allocation, double maxShare, int shardIndex) {
        return renderCell("td", "number", allocation.amount())
                + String.format(
                        Locale.ROOT,
                        "<td class=\"bar\"><div style=\"width:%.1f%%;background:%s\"></div></td>",
                        100 * allocation.share() / maxShare,
                        getColor(shardIndex));
    }

    /** Each shard is a circle, dashed where it owns slots. Slot 0 is at the top. */
    private static String renderRing(String label, List<SlotSet> slotsByShard) {
        StringBuilder svg = new StringBuilder(
                "<svg viewBox=\"-50 -50 100 100\" role=\"img\" aria-label=\"" + escapeHtml(label) + "\">\n");
        for (int i = 0; i < slotsByShard.size(); i++) {
            if (!slotsByShard.get(i).isEmpty()) {
                svg.append("<circle r=\"40\" fill=\"none\" transform=\"rotate(-90)\" stroke-width=\"18\" stroke=\""
                        + getColor(i) + "\" pathLength=\"" + SlotHash.COUNT + "\" stroke-dasharray=\""
                        + formatDashArray(slotsByShard.get(i)) + "\"/>\n");
            }
        }
        return svg + "<text y=\"3\" font-size=\"8\" text-anchor=\"middle\">" + escapeHtml(label) + "</text></svg>\n";
    }

    /** Returns the SVG dash array: alternating lengths of slot runs inside and outside {@code slots}. */
    private static String formatDashArray(SlotSet slots) {
        StringJoiner lengths = new StringJoiner(" ");
        boolean drawing = true;
        int start = 0;
        for (int slot = 0; slot <= SlotHash.COUNT; slot++) {
            if ((slot < SlotHash.COUNT && slots.contains(slot)) != drawing) {
                lengths.add(String.valueOf(slot - start));
                drawing = !drawing;
                start = slot;
            }
        }
        return lengths.add(String.valueOf(SlotHash.COUNT)).toString();
    }

    private static String getColor(int shardIndex) {
        return shardIndex < COLORS.size()
                ? COLORS.get(shardIndex)
                : "hsl(" + Math.round(210 + shardIndex * HUE_STEP) % 360 + ",62%," + (shardIndex % 2 == 0 ? 44 : 62)
                        + "%)";
    }

    private void appendRow(String cells) {
        html.append("<tr>").append(cells).append("</tr>\n");
    }

    private static String renderElement(String tag, String text) {
        return "<" + tag + ">" + escapeHtml(text) + "</" + tag + ">";
    }

    private static String renderCell(String tag, String style, String text) {
        return "<" + tag + " class=\"" + style + "\">" + escapeHtml(text) + "</" + tag + ">";
    }

    private static String escapeHtml(String text) {
        return HtmlEscapers.htmlEscaper().escape(TextFormatter.escapeControls(text));
    }
}

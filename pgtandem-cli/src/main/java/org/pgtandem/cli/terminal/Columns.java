package org.pgtandem.cli.terminal;

import java.util.ArrayList;
import java.util.List;

/** Lines up rows of text. */
public final class Columns {
    private final String alignments;
    private final int[] widths;
    private final List<List<String>> rows = new ArrayList<>();

    /** Takes a character for each column: {@code <} aligns it left, and {@code >} right. */
    public Columns(String alignments) {
        this.alignments = alignments;
        widths = new int[alignments.length()];
    }

    public void add(String... cells) {
        for (int column = 0; column < cells.length; column++) {
            widths[column] = Math.max(widths[column], cells[column].length());
        }
        rows.add(List.of(cells));
    }

    public List<String> lines() {
        return rows.stream().map(this::line).toList();
    }

    private String line(List<String> cells) {
        List<String> padded = new ArrayList<>();
        for (int column = 0; column < cells.size(); column++) {
            String cell = cells.get(column);
            String padding = " ".repeat(widths[column] - cell.length());
            padded.add(alignments.charAt(column) == '<' ? cell + padding : padding + cell);
        }
        return String.join("  ", padded).stripTrailing();
    }
}

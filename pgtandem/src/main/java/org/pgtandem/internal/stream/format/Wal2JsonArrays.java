package org.pgtandem.internal.stream.format;

import static java.util.stream.Collectors.joining;
import static org.pgtandem.internal.stream.format.JsonFragment.fragment;
import static org.pgtandem.internal.stream.format.Wal2JsonSpacing.ENTRY;
import static org.pgtandem.internal.stream.format.Wal2JsonSpacing.INNER;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.pgtandem.output.Change;
import org.pgtandem.output.TableDefinition;
import org.pgtandem.output.Values;

/** Writes a row in wal2json's format version 1, with one array each of names, types and values. */
final class Wal2JsonArrays implements Wal2JsonTable {
    /** A list of columns, and the JSON that precedes their values. */
    private record Part(List<Wal2JsonColumn> columns, JsonFragment opening) {}

    private final Wal2JsonOptions options;
    private final Wal2JsonSpacing spacing;
    private final Part wholeRow;
    private final Part wholeKey;
    private final JsonFragment primaryKey;
    private final JsonFragment separator;
    private final JsonFragment keyEnd;

    Wal2JsonArrays(Wal2JsonOptions options, TableDefinition table) {
        List<Wal2JsonColumn> all = Wal2JsonColumn.of(table, options);
        this.options = options;
        this.spacing = new Wal2JsonSpacing(options.pretty());
        this.wholeRow = row(all);
        this.wholeKey = key(table.identity().stream().map(all::get).toList());
        this.primaryKey = fragment(
                primaryKey(table.primaryKey().stream().sorted().map(all::get).toList()));
        this.separator = fragment(spacing.separator());
        this.keyEnd = fragment(spacing.end(INNER));
    }

    @Override
    public void write(JsonOutput json, Change change) throws IOException {
        if (change.after().isPresent()) {
            Values after = change.after().get();
            List<Wal2JsonColumn> known = sentColumns(wholeRow, after, true);
            write(json, known.size() == wholeRow.columns().size() ? wholeRow : row(known), after);
        }
        json.add(primaryKey);
        if (Wal2JsonTable.hasOldKey(change)) {
            Values old = Wal2JsonTable.oldKey(change);
            List<Wal2JsonColumn> present = sentColumns(wholeKey, old, false);
            write(json, present.size() == wholeKey.columns().size() ? wholeKey : key(present), old);
            json.add(keyEnd);
        }
    }

    private void write(JsonOutput json, Part part, Values values) throws IOException {
        json.add(part.opening());
        for (int index = 0; index < part.columns().size(); index++) {
            if (index > 0) {
                json.add(separator);
            }
            part.columns().get(index).writeValue(json, values);
        }
        json.add(']');
    }

    private static List<Wal2JsonColumn> sentColumns(Part whole, Values values, boolean withNulls) {
        List<Wal2JsonColumn> sent = new ArrayList<>(whole.columns().size());
        for (Wal2JsonColumn column : whole.columns()) {
            Values.State state = values.state(column.index());
            if (state == Values.State.PRESENT || (withNulls && state == Values.State.NULL)) {
                sent.add(column);
            }
        }
        return sent;
    }

    private Part row(List<Wal2JsonColumn> columns) {
        return new Part(columns, fragment("," + opening("column", columns, ENTRY)));
    }

    private Part key(List<Wal2JsonColumn> columns) {
        return new Part(columns, fragment(spacing.next("oldkeys", ENTRY) + "{" + opening("key", columns, INNER)));
    }

    private String opening(String prefix, List<Wal2JsonColumn> columns, int depth) {
        return spacing.label(prefix + "names", depth) + array(columns, Wal2JsonColumn::name)
                + (options.types() ? spacing.next(prefix + "types", depth) + array(columns, Wal2JsonColumn::type) : "")
                + (options.typeOids()
                        ? spacing.next(prefix + "typeoids", depth)
                                + array(columns, column -> Long.toString(column.typeOid()))
                        : "")
                + spacing.next(prefix + "values", depth) + "[";
    }

    private String primaryKey(List<Wal2JsonColumn> columns) {
        if (!options.primaryKey() || columns.isEmpty()) {
            return "";
        }
        return spacing.next("pk", ENTRY)
                + spacing.first("pknames", INNER)
                + array(columns, Wal2JsonColumn::name)
                + spacing.next("pktypes", INNER)
                + array(options.types() ? columns : List.of(), Wal2JsonColumn::type)
                + spacing.end(INNER);
    }

    private String array(List<Wal2JsonColumn> columns, Function<Wal2JsonColumn, String> part) {
        return columns.stream().map(part).collect(joining(spacing.separator(), "[", "]"));
    }
}

package org.pgtandem.internal.target.store;

import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.internal.util.ShellQuoting;
import org.pgtandem.model.Problem;

/**
 * The differences between the two sides that some comparison has found, and that none has found repaired since.
 *
 * <p>Whoever finds a difference records it, and clears it when it finds that thing equal. {@code wait} and {@code cutover}
 * fail while one stands that the user has not accepted with {@code skip}. What {@code wait} itself puts right, such as a
 * sequence's value, a large object or an unlogged table, is not recorded.
 */
public final class DifferenceStore {
    /** Which comparison finds a difference, and so which one may clear it. */
    public enum Kind {
        /** A table's rows, by {@code verify}. */
        ROWS,
        /** Values that the target computes, as in a generated column. */
        COMPUTED,
        /** A materialized view's rows. */
        VIEW_ROWS,
        /** Something of the source's that is not carried at all. */
        MISSING,
        /** An object that is a member of an extension on the source, and could not be made one on the target. */
        EXTENSION_MEMBER,
        /** The rows of an extension's table, or the value of its sequence, that could not be carried. */
        EXTENSION_DATA,
        /** An object's definition, owner, privileges or comment. */
        DEFINITION
    }

    /**
     * @param name what the user accepts it by: the server's type and identity of an object, such as {@code view
     *     public.v}, or {@link #rowsOf} a relation
     * @param description how it differs, to follow the name and a colon. It holds no values of rows
     * @param remedy how to repair it, as a sentence
     * @param version an acceptance ends when the difference is recorded with another. May be empty
     */
    public record Entry(Kind kind, String name, String description, String remedy, String version) {
        @Override
        public String toString() {
            return name + ": " + description;
        }
    }

    /** What precedes a relation's name in {@link #rowsOf}. */
    public static final String ROWS_OF = "rows of ";

    private final PgConnection target;
    private final String id;

    DifferenceStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** The name of a difference in the rows of a table or a materialized view. */
    public static String rowsOf(TableName relation) {
        return ROWS_OF + relation;
    }

    /** Those that the user has not accepted, by name. */
    public List<Entry> open() {
        return read(false);
    }

    /** Those that the user has accepted, by name. */
    public List<Entry> accepted() {
        return read(true);
    }

    /** The names of all of a kind, accepted or not. */
    public Set<String> names(Kind kind) {
        return Set.copyOf(target.queryStrings(
                "SELECT name FROM pgtandem.differences WHERE subscription = ? AND kind = ?", id, kind.name()));
    }

    /** Adds or updates each. */
    public void record(Collection<Entry> entries) {
        if (entries.isEmpty()) {
            return;
        }
        target.update(
                """
                INSERT INTO pgtandem.differences AS old
                SELECT DISTINCT ON (kind, name) ?, * FROM unnest(?::text[], ?::text[], ?::text[], ?::text[], ?::text[])
                    AS found (kind, name, description, remedy, version) ORDER BY kind, name
                ON CONFLICT (subscription, kind, name) DO UPDATE SET description = excluded.description, remedy = excluded.remedy,
                    version = excluded.version, accepted = old.accepted AND old.version = excluded.version
                """,
                id,
                entries.stream().map(entry -> entry.kind().name()).toList(),
                entries.stream().map(Entry::name).toList(),
                entries.stream().map(Entry::description).toList(),
                entries.stream().map(Entry::remedy).toList(),
                entries.stream().map(Entry::version).toList());
    }

    /** For things that were found equal, or that are no longer replicated. */
    public void clear(Kind kind, Collection<String> names) {
        target.update(
                "DELETE FROM pgtandem.differences WHERE subscription = ? AND kind = ? AND name = ANY (?::text[])",
                id,
                kind.name(),
                names);
    }

    /** For a comparison that has looked at everything of its kind: records what it found, and clears the rest. */
    public void replace(Kind kind, Collection<Entry> entries) {
        target.atomically(() -> {
            record(entries);
            target.update(
                    "DELETE FROM pgtandem.differences WHERE subscription = ? AND kind = ? AND name <> ALL (?::text[])",
                    id,
                    kind.name(),
                    entries.stream().map(Entry::name).toList());
        });
    }

    /** Accepts the differences of exactly this name. */
    public void accept(String name) {
        target.update("UPDATE pgtandem.differences SET accepted = true WHERE subscription = ? AND name = ?", id, name);
    }

    /** What to fail with while any difference is open. */
    public Optional<Problem> problem() {
        List<Entry> open = open();
        return open.isEmpty()
                ? Optional.empty()
                : Optional.of(describe("the target is known to differ from the source", open));
    }

    /** Lists some differences, with the ways out of them. */
    public static Problem describe(String message, List<Entry> entries) {
        List<String> remedies =
                entries.stream().map(Entry::remedy).distinct().limit(3).toList();
        return Problem.of(
                message,
                Lists.lines(entries),
                String.join(" ", remedies) + " Or accept " + (entries.size() == 1 ? "it" : "each")
                        + " by name: `pgtandem skip "
                        + ShellQuoting.word(entries.get(0).name()) + "`.");
    }

    private List<Entry> read(boolean accepted) {
        return target.query(
                "SELECT kind, name, description, remedy, version FROM pgtandem.differences WHERE subscription = ? AND accepted = ? ORDER BY name, kind",
                DifferenceStore::entry,
                id,
                accepted);
    }

    private static Entry entry(Row row) {
        return new Entry(Kind.valueOf(row.text(1)), row.text(2), row.text(3), row.text(4), row.text(5));
    }
}

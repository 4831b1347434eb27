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
 * Stores the known differences between the source and the target.
 *
 * <p>A comparison records each difference that it finds, and clears the record when it later finds the object equal.
 * {@code wait} and {@code cutover} fail while there is a difference that the user has not accepted with {@code skip}.
 * Differences that {@code wait} repairs by itself are not recorded, such as those in a sequence's value, a large object
 * or an unlogged table.
 */
public final class DifferenceStore {
    /** Says which comparison finds a difference. Only that comparison may clear it. */
    public enum Kind {
        /** A table's rows differ, as found by {@code verify}. */
        ROWS,
        /** Values that the target computes differ, as in a generated column. */
        COMPUTED,
        /** A materialized view's rows differ. */
        VIEW_ROWS,
        /** The source has something that is not replicated at all. */
        MISSING,
        /** An object is a member of an extension on the source, and could not be made a member on the target. */
        EXTENSION_MEMBER,
        /** The rows of an extension's table, or the value of its sequence, could not be copied. */
        EXTENSION_DATA,
        /** An object's definition, owner, privileges or comment differs. */
        DEFINITION
    }

    /**
     * One known difference.
     *
     * @param name the name by which the user accepts it: PostgreSQL's type and identity of an object, such as
     *     {@code view public.v}, or the result of {@link #rowsOf}
     * @param description how the object differs, worded to follow the name and a colon. It contains no row values
     * @param remedy a sentence that says how to repair the difference
     * @param version any string, which may be empty. The user's acceptance ends when the difference is recorded with
     *     another version
     */
    public record Entry(Kind kind, String name, String description, String remedy, String version) {
        @Override
        public String toString() {
            return name + ": " + description;
        }
    }

    /** The prefix that {@link #rowsOf} puts before a relation's name. */
    public static final String ROWS_OF = "rows of ";

    private final PgConnection target;
    private final String id;

    DifferenceStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** Returns the name for a difference in the rows of a table or a materialized view. */
    public static String rowsOf(TableName relation) {
        return ROWS_OF + relation;
    }

    /** Returns the differences that the user has not accepted, sorted by name. */
    public List<Entry> unresolved() {
        return read(false);
    }

    /** Returns the differences that the user has accepted, sorted by name. */
    public List<Entry> accepted() {
        return read(true);
    }

    /** Returns the names of all differences of a kind, whether accepted or not. */
    public Set<String> names(Kind kind) {
        return Set.copyOf(target.queryStrings(
                "SELECT name FROM pgtandem.differences WHERE subscription = ? AND kind = ?", id, kind.name()));
    }

    /** Inserts the differences, or updates those that are already recorded. */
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

    /** Deletes the differences of objects that were found equal, or that are no longer replicated. */
    public void clear(Kind kind, Collection<String> names) {
        target.update(
                "DELETE FROM pgtandem.differences WHERE subscription = ? AND kind = ? AND name = ANY (?::text[])",
                id,
                kind.name(),
                names);
    }

    /**
     * Records these differences and deletes all others of the kind. Only a comparison that has examined every object of
     * its kind may call this.
     */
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

    /** Marks the differences with exactly this name as accepted by the user. */
    public void accept(String name) {
        target.update("UPDATE pgtandem.differences SET accepted = true WHERE subscription = ? AND name = ?", id, name);
    }

    /** Returns the problem with which a command must fail, if any difference has not been accepted. */
    public Optional<Problem> problem() {
        List<Entry> unresolved = unresolved();
        return unresolved.isEmpty()
                ? Optional.empty()
                : Optional.of(describe("the target is known to differ from the source", unresolved));
    }

    /** Returns a problem that lists the differences, with a hint on how to repair or accept them. */
    public static Problem describe(String message, List<Entry> entries) {
        List<String> remedies =
                entries.stream().map(Entry::remedy).distinct().limit(3).toList();
        return Problem.of(
                message,
                Lists.abbreviateAsLines(entries),
                String.join(" ", remedies) + " Or accept " + (entries.size() == 1 ? "it" : "each")
                        + " by name: `pgtandem skip "
                        + ShellQuoting.quote(entries.get(0).name()) + "`.");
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

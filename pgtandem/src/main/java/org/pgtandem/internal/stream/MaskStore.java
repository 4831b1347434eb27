package org.pgtandem.internal.stream;

import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.check.StreamPreflight;
import org.pgtandem.internal.mapping.MaskTracker;
import org.pgtandem.internal.mapping.Masks;
import org.pgtandem.internal.mapping.TrackedMask;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.storage.StoredSecret;
import org.pgtandem.internal.source.store.StreamFormat;
import org.pgtandem.model.Mask;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/** Reads and writes a stream's masks, which are stored on the source. */
final class MaskStore {
    private MaskStore() {}

    /** Adds masks to the stream's stored masks. */
    static void add(PgConnection source, String id, List<Mask> given) {
        given.forEach(mask -> add(source, id, mask));
    }

    /**
     * Reads the stream's masks. When they are later extended to other tables or columns, the changes are stored through
     * the same connection.
     */
    static MaskTracker open(ControlConnection control) {
        String id = control.stream().id();
        Masks masks = new Masks(
                control.query(source -> read(source, id)),
                mask -> control.run(source -> write(source, id, mask)),
                () -> hashKey(control));
        return new MaskTracker(masks, control::query);
    }

    static boolean hasMasks(PgConnection source, String id) {
        return !read(source, id).isEmpty();
    }

    private static byte[] hashKey(ControlConnection control) {
        return control.query(StreamFormat.hashKey(control.stream().id())::read)
                .map(HexFormat.of()::parseHex)
                .orElseThrow(() -> PgtandemException.blocked(Problem.of(
                        "the source has lost the key of this stream's hash masks",
                        "A restore or a REFRESH ... WITH NO DATA has emptied its materialized view, and another key would give other hashes.",
                        control.stream().kind().gapHint())));
    }

    private static List<TrackedMask> read(PgConnection source, String id) {
        return source.query(
                "SELECT pattern, column_name, method, replacement, names, tables, columns FROM pgtandem.stream_masks WHERE stream = ? ORDER BY 1, 2",
                row -> new TrackedMask(
                        row.text(1),
                        row.text(2),
                        Mask.Method.valueOf(row.text(3)),
                        row.text(4),
                        new HashSet<>(row.textArray(5)),
                        new HashSet<>(row.numberArray(6)),
                        new HashSet<>(row.textArray(7))),
                id);
    }

    private static void write(PgConnection source, String id, TrackedMask mask) {
        if (read(source, id).contains(mask)) {
            return;
        }
        source.atomically(() -> {
            StreamFormat.MASKS.delete(
                    source, "stream = ? AND pattern = ? AND column_name = ?", id, mask.pattern(), mask.column());
            StreamFormat.MASKS.insert(
                    source,
                    "VALUES (?, ?, ?, ?, ?, ?, ?::oid[], ?)",
                    id,
                    mask.pattern(),
                    mask.column(),
                    mask.method().name(),
                    mask.replacement(),
                    mask.names(),
                    mask.tables(),
                    mask.columns());
        });
    }

    private static void add(PgConnection source, String id, Mask given) {
        TrackedMask mask = TrackedMask.of(given);
        Optional<TrackedMask> stored =
                read(source, id).stream().filter(mask::hasSameIdAs).findFirst();
        if (stored.isEmpty()) {
            StreamPreflight.tablesMaskedBy(source, new Relations(source), given).forEach(mask::track);
            source.atomically(() -> {
                if (given.method() == Mask.Method.HASH
                        && read(source, id).stream().noneMatch(other -> other.method() == Mask.Method.HASH)) {
                    StreamFormat.hashKey(id).write(source, StoredSecret.randomKey());
                }
                write(source, id, mask);
            });
        } else if (stored.get().method() != given.method()
                || !stored.get().replacement().equals(given.replacement())) {
            throw PgtandemException.refused(
                    "column " + Sql.readable(given.column()) + " of " + given.table()
                            + " is masked in another way already",
                    null,
                    "Leave the mask out to keep the stored one, or use another --name.");
        }
    }
}

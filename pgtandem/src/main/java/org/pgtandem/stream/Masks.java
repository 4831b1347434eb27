package org.pgtandem.stream;

import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.util.Collection;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.pgtandem.catalog.Column;
import org.pgtandem.catalog.NamePattern;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Table;
import org.pgtandem.catalog.TableName;
import org.pgtandem.catalog.Tables;
import org.pgtandem.check.StreamPreflight;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Lazy;
import org.pgtandem.connect.Sql;
import org.pgtandem.model.Mask;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.state.Secret;
import org.pgtandem.state.StreamFormat;

/**
 * Decides which columns are masked. The stream names columns and does not number them, so a mask remembers every name
 * that its column has had, and every table that it has been found in. In doubt it masks.
 */
final class Masks {
    private static final String HMAC = "HmacSHA256";

    private static final String LINEAGE = """
            WITH RECURSIVE lineage (member, depth) AS (
                SELECT ?::oid, 0 UNION SELECT inhparent, depth + 1 FROM pg_inherits JOIN lineage ON inhrelid = member)
            SELECT member FROM lineage ORDER BY depth DESC
            """;

    private static final String HEIRS = """
            WITH RECURSIVE heirs (member) AS (
                SELECT unnest(?::oid[]) UNION SELECT inhrelid FROM pg_inherits JOIN heirs ON inhparent = member)
            SELECT member FROM heirs
            """;

    /** @param columns each a table's OID, a colon and a column's number */
    private record Tracked(
            String pattern,
            String column,
            Mask.Method method,
            String replacement,
            Set<String> names,
            Set<Long> tables,
            Set<String> columns) {
        int size() {
            return names.size() + tables.size() + columns.size();
        }

        /** Whether one of the table's masked columns may be among these under a name that we have never seen. */
        boolean isMissingFrom(long oid, List<String> present) {
            long expected = columns.stream()
                    .filter(column -> column.startsWith(oid + ":"))
                    .count();
            return present.stream().filter(names::contains).count() < Math.max(1, expected);
        }
    }

    /** What is done to one column's values. */
    record Masking(Mask.Method method, UnaryOperator<byte[]> replace) {}

    private final Control control;
    private final List<Tracked> masks;
    private final Supplier<Mac> hasher = new Lazy<>(this::newHasher);

    /** Heirs are looked for now, since one may be dropped before its changes are delivered. */
    Masks(Control control) {
        this.control = control;
        this.masks = control.ask(source -> read(source, control.stream().id()));
        for (Tracked mask : masks) {
            control.run(source -> {
                Tables.read(source, source.numbers(HEIRS, mask.tables()))
                        .values()
                        .forEach(table -> track(mask, table.oid(), numbered(table)));
                write(source, control.stream().id(), mask);
            });
        }
    }

    /** Adds masks to those that a stream has. */
    static void store(Database source, String id, List<Mask> given) {
        given.forEach(mask -> add(source, id, mask));
    }

    /** A table's columns' names by their numbers. */
    static Map<Integer, String> numbered(Table table) {
        return table.columns().stream().collect(Collectors.toMap(Column::number, Column::name));
    }

    private static List<Tracked> read(Database source, String id) {
        return source.query(
                "SELECT pattern, column_name, method, replacement, names, tables, columns FROM pgtandem.stream_masks WHERE stream = ? ORDER BY 1, 2",
                row -> new Tracked(
                        row.text(1),
                        row.text(2),
                        Mask.Method.valueOf(row.text(3)),
                        row.text(4),
                        new HashSet<>(row.texts(5)),
                        new HashSet<>(row.numbers(6)),
                        new HashSet<>(row.texts(7))),
                id);
    }

    /** Takes note of a table's definition at some moment, and of the tables that it descends from. */
    void learn(long oid, TableName name, Collection<Long> ancestors, Map<Integer, String> columns) {
        for (Tracked mask : masks) {
            int before = mask.size();
            if (mask.tables().contains(oid)
                    || ancestors.stream().anyMatch(mask.tables()::contains)
                    || matches(mask, name)) {
                track(mask, oid, columns);
            }
            if (mask.size() > before) {
                control.run(source -> write(source, control.stream().id(), mask));
            }
        }
    }

    /**
     * For each of a table's columns, how it is masked, if it is.
     * @param earlier its columns as the stream last knew them
     * @param known the names that the table is known to have had; another may be that of a masked column in between
     */
    List<Optional<Masking>> of(
            long oid, TableName name, List<String> columns, Map<Integer, String> earlier, Set<String> known) {
        if (!masks.isEmpty()) {
            learnFromCatalog(oid);
            learn(oid, name, List.of(), earlier);
        }
        List<Tracked> own =
                masks.stream().filter(mask -> mask.tables().contains(oid)).toList();
        return columns.stream()
                .map(column -> own.stream()
                        .filter(mask -> mask.names().contains(column)
                                || (!known.contains(column) && mask.isMissingFrom(oid, columns)))
                        .findFirst()
                        .map(this::masking))
                .toList();
    }

    boolean covers(long oid, String column) {
        return masks.stream()
                .anyMatch(mask -> mask.tables().contains(oid) && mask.names().contains(column));
    }

    private static void add(Database source, String id, Mask given) {
        Optional<Tracked> stored = read(source, id).stream()
                .filter(mask ->
                        mask.pattern().equals(given.table()) && mask.column().equals(given.column()))
                .findFirst();
        if (stored.isEmpty()) {
            Tracked mask = new Tracked(
                    given.table(),
                    given.column(),
                    given.method(),
                    given.replacement(),
                    new HashSet<>(Set.of(given.column())),
                    new HashSet<>(),
                    new HashSet<>());
            StreamPreflight.tablesOf(source, new Relations(source), given)
                    .forEach(table -> track(mask, table.oid(), numbered(table)));
            source.atomically(() -> {
                if (given.method() == Mask.Method.HASH
                        && read(source, id).stream().noneMatch(other -> other.method() == Mask.Method.HASH)) {
                    StreamFormat.hashKey(id).write(source, Secret.randomKey());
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

    private void learnFromCatalog(long oid) {
        List<Long> lineage = control.ask(source -> source.numbers(LINEAGE, oid));
        Map<Long, Table> tables = control.ask(source -> Tables.read(source, lineage));
        for (int place = 0; place < lineage.size(); place++) {
            Table table = tables.get(lineage.get(place));
            if (table != null) {
                learn(table.oid(), table.name(), lineage.subList(0, place), numbered(table));
            }
        }
    }

    private static void track(Tracked mask, long oid, Map<Integer, String> columns) {
        mask.tables().add(oid);
        columns.forEach((number, name) -> {
            String column = oid + ":" + number;
            if (mask.names().contains(name) || mask.columns().contains(column)) {
                mask.names().add(name);
                mask.columns().add(column);
            }
        });
    }

    /** A pattern without a schema matches in any, which errs on the safe side. */
    private static boolean matches(Tracked mask, TableName name) {
        return new NamePattern(mask.pattern()).matches(new Relation(0, name, 'r', true, false, List.of()));
    }

    private static void write(Database source, String id, Tracked mask) {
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

    private Masking masking(Tracked mask) {
        byte[] constant = mask.replacement().getBytes(StandardCharsets.UTF_8);
        return new Masking(
                mask.method(),
                mask.method() == Mask.Method.HASH
                        ? value -> HexFormat.of()
                                .formatHex(hasher.get().doFinal(value))
                                .getBytes(StandardCharsets.US_ASCII)
                        : value -> constant);
    }

    private Mac newHasher() {
        String key = control.ask(StreamFormat.hashKey(control.stream().id())::read)
                .orElseThrow(() -> PgtandemException.blocked(Problem.of(
                        "the source has lost the key of this stream's hash masks",
                        "A restore or a REFRESH ... WITH NO DATA has emptied its materialized view, and another key would give other hashes.",
                        control.stream().subscription().wayPastGap())));
        try {
            Mac mac = Mac.getInstance(HMAC);
            mac.init(new SecretKeySpec(HexFormat.of().parseHex(key), HMAC));
            return mac;
        } catch (GeneralSecurityException missing) {
            throw new IllegalStateException("every Java platform has " + HMAC, missing);
        }
    }
}

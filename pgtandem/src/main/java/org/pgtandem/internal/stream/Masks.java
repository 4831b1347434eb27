package org.pgtandem.internal.stream;

import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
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
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.NamePattern;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.store.StreamFormat;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.model.Mask;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Decides which columns are masked. The stream names columns and does not number them, so a mask remembers every name
 * that its column has had, and every table that it has been found in. A column that is computed from a masked one gets a
 * mask of its own, which it keeps when its expression goes. In doubt it masks.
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

    /** Of several masks for a column, one that was given comes first, and then one that does not show which values are equal. */
    private static final Comparator<TrackedMask> PRECEDENCE =
            Comparator.comparing(TrackedMask::isDerived).thenComparing(mask -> mask.method() == Mask.Method.HASH);

    /** What is done to one column's values. */
    record Masking(Mask.Method method, UnaryOperator<byte[]> replace) {}

    private final ControlConnection control;
    private final List<TrackedMask> masks;
    private final Supplier<Mac> hasher = new Lazy<>(this::newHasher);

    /** Heirs and generated columns are looked for now, since one may be dropped before its changes are delivered. */
    Masks(ControlConnection control) {
        this.control = control;
        this.masks = new ArrayList<>(
                control.ask(source -> MaskStore.read(source, control.stream().id())));
        for (TrackedMask mask : masks) {
            control.ask(source -> Tables.read(source, source.queryLongs(HEIRS, mask.tables())))
                    .values()
                    .forEach(table -> mask.track(table.oid(), numbered(table)));
            save(mask);
        }
        deriveGenerated(tables());
    }

    /** A table's columns' names by their numbers. */
    static Map<Integer, String> numbered(Table table) {
        return table.columns().stream().collect(Collectors.toMap(Column::number, Column::name));
    }

    boolean isEmpty() {
        return masks.isEmpty();
    }

    /** Takes note of a table's definition at some moment, and of the tables that it descends from. */
    void learn(long oid, TableName name, Collection<Long> ancestors, Map<Integer, String> columns) {
        for (TrackedMask mask : masks) {
            boolean applies = mask.tables().contains(oid)
                    || ancestors.stream().anyMatch(mask.tables()::contains)
                    || mask.matches(name);
            if (applies && mask.track(oid, columns)) {
                save(mask);
            }
        }
    }

    /** Takes note of a table and its ancestors as they are now. Returns them all. */
    List<Long> learnFromCatalog(long oid) {
        List<Long> lineage = control.ask(source -> source.queryLongs(LINEAGE, oid));
        Map<Long, Table> tables = control.ask(source -> Tables.read(source, lineage));
        for (int place = 0; place < lineage.size(); place++) {
            Table table = tables.get(lineage.get(place));
            if (table != null) {
                learn(table.oid(), table.name(), lineage.subList(0, place), numbered(table));
            }
        }
        deriveGenerated(hasColumnIn(oid) ? lineage : List.of());
        return lineage;
    }

    /** Masks one of a table's columns if it is computed from a masked one. */
    void derive(long oid, Map<Integer, String> columns, String column, Collection<String> inputs) {
        derivedMask(oid, column, inputs)
                .filter(mask -> columns.containsValue(column) && mask.track(oid, columns))
                .ifPresent(this::save);
    }

    /**
     * For each of a table's columns, how it is masked, if it is.
     * @param earlier its columns as the stream last knew them
     * @param known the names that the table is known to have had; another may be that of a masked column in between
     * @param untraceable the columns that may have been generated from any other
     */
    List<Optional<Masking>> of(
            long oid,
            TableName name,
            List<String> columns,
            Map<Integer, String> earlier,
            Set<String> known,
            Set<String> untraceable) {
        if (!masks.isEmpty()) {
            learnFromCatalog(oid);
            learn(oid, name, List.of(), earlier);
        }
        List<TrackedMask> own = masks.stream()
                .filter(mask -> mask.tables().contains(oid))
                .sorted(PRECEDENCE)
                .toList();
        return columns.stream()
                .map(column -> own.stream()
                        .filter(mask -> mask.names().contains(column))
                        .findFirst()
                        .or(() -> own.stream()
                                .filter(mask -> (!known.contains(column) && mask.isMissingFrom(oid, columns))
                                        || (untraceable.contains(column) && mask.columnsIn(oid) > 0))
                                .findFirst())
                        .map(this::masking))
                .toList();
    }

    boolean covers(long oid, String column) {
        return masks.stream().anyMatch(mask -> mask.covers(oid, column));
    }

    boolean hasColumnIn(long oid) {
        return masks.stream().anyMatch(mask -> mask.tables().contains(oid) && mask.columnsIn(oid) > 0);
    }

    /** Whether a masked column of any table has, or has had, this name. */
    boolean isNameOfMasked(String column) {
        return masks.stream().anyMatch(mask -> mask.names().contains(column));
    }

    /** Whether masks were given for just this table's name, without wildcards, and each has found its column in it. */
    boolean wereGivenFor(Table table) {
        List<TrackedMask> own = masks.stream()
                .filter(mask -> mask.matches(table.name()) && new NamePattern(mask.pattern()).isPlainName())
                .toList();
        return !own.isEmpty() && own.stream().allMatch(mask -> mask.columnsIn(table.oid()) > 0);
    }

    /** The sequences whose last value is that of a masked column. */
    Set<TableName> sequences() {
        return masks.isEmpty()
                ? Set.of()
                : control.ask(source -> ColumnDependents.sequences(source, tables())).stream()
                        .filter(sequence -> covers(sequence.table(), sequence.column()))
                        .map(ColumnDependents.Sequence::name)
                        .collect(Collectors.toSet());
    }

    private Set<Long> tables() {
        return masks.stream().flatMap(mask -> mask.tables().stream()).collect(Collectors.toSet());
    }

    private void deriveGenerated(Collection<Long> tables) {
        if (tables.isEmpty()) {
            return;
        }
        List<TrackedMask> changed = new ArrayList<>();
        for (ColumnDependents.Generated column : control.ask(source -> ColumnDependents.generated(source, tables))) {
            derivedMask(column.table(), column.name(), column.inputs())
                    .filter(mask -> mask.track(column.table(), Map.of(column.number(), column.name())))
                    .filter(mask -> changed.stream().noneMatch(mask::hasKeyOf))
                    .ifPresent(changed::add);
        }
        changed.forEach(this::save);
    }

    /** The mask that a computed column gets from its inputs, unless it has been given its own. */
    private Optional<TrackedMask> derivedMask(long oid, String column, Collection<String> inputs) {
        if (masks.stream().anyMatch(mask -> !mask.isDerived() && mask.covers(oid, column))) {
            return Optional.empty();
        }
        return masks.stream()
                .filter(mask -> inputs.stream().anyMatch(input -> mask.covers(oid, input)))
                .min(PRECEDENCE)
                .map(mask -> registered(mask.derivedFor(column)));
    }

    private TrackedMask registered(TrackedMask fresh) {
        Optional<TrackedMask> existing = masks.stream().filter(fresh::hasKeyOf).findFirst();
        if (existing.isEmpty()) {
            masks.add(fresh);
        }
        return existing.orElse(fresh);
    }

    private void save(TrackedMask mask) {
        control.run(source -> MaskStore.write(source, control.stream().id(), mask));
    }

    private Masking masking(TrackedMask mask) {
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

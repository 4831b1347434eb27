package org.pgtandem.internal.mapping;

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
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.pgtandem.internal.pg.catalog.NamePattern;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.util.Lazy;
import org.pgtandem.model.Mask;

/**
 * Decides which columns are masked, from the table definitions that it has been given. This class runs no query:
 * {@link MaskTracker} feeds it from the source's catalog and DDL. Only one thread at a time may use it.
 *
 * <p>Changes identify their columns by name and not by number, so a mask remembers every name that its column has had,
 * and every table in which it has been found. A column that is computed from a masked column gets a mask of its own,
 * which stays when the expression is dropped. If it is uncertain whether a column is a masked one, it is masked.
 */
public final class Masks {
    private static final String HMAC = "HmacSHA256";

    /**
     * Orders several masks for one column. A mask that the user gave comes before a derived mask. Within each group a
     * hash comes last, because it reveals which values are equal.
     */
    private static final Comparator<TrackedMask> PRECEDENCE =
            Comparator.comparing(TrackedMask::isDerived).thenComparing(mask -> mask.method() == Mask.Method.HASH);

    private final List<TrackedMask> masks;
    private final Consumer<TrackedMask> save;
    private final Supplier<Mac> hasher;

    /**
     * Starts from the stored masks.
     *
     * @param save stores a mask that is new or has changed, before any row is masked with it
     * @param hashKey is called once, when the first value is hashed
     */
    public Masks(List<TrackedMask> stored, Consumer<TrackedMask> save, Supplier<byte[]> hashKey) {
        this.masks = new ArrayList<>(stored);
        this.save = save;
        this.hasher = new Lazy<>(() -> newHasher(hashKey.get()));
    }

    public boolean isEmpty() {
        return masks.isEmpty();
    }

    public boolean covers(long oid, String column) {
        return masks.stream().anyMatch(mask -> mask.covers(oid, column));
    }

    public boolean masksAnyColumnOf(long oid) {
        return masks.stream().anyMatch(mask -> mask.tables().contains(oid) && mask.countColumnsIn(oid) > 0);
    }

    /** Whether a masked column of any table has, or has had, this name. */
    public boolean isMaskedColumnName(String column) {
        return masks.stream().anyMatch(mask -> mask.names().contains(column));
    }

    /**
     * Returns whether the user gave masks for exactly this table's name, without wildcards, and each has found its
     * column in the table.
     */
    public boolean hasExplicitMasksFor(Table table) {
        List<TrackedMask> own = masks.stream()
                .filter(mask -> mask.matches(table.name()) && new NamePattern(mask.pattern()).isPlainName())
                .toList();
        return !own.isEmpty() && own.stream().allMatch(mask -> mask.countColumnsIn(table.oid()) > 0);
    }

    /** The OIDs of all tables that a mask applies to. */
    Set<Long> tables() {
        return masks.stream().flatMap(mask -> mask.tables().stream()).collect(Collectors.toSet());
    }

    /**
     * Records a table's columns by number, as they were at some time. The masks of its ancestors apply to the table
     * too.
     */
    void learn(long oid, TableName name, Collection<Long> ancestors, Map<Integer, String> columns) {
        for (TrackedMask mask : masks) {
            boolean applies = mask.tables().contains(oid)
                    || ancestors.stream().anyMatch(mask.tables()::contains)
                    || mask.matches(name);
            if (applies && mask.track(oid, columns)) {
                save.accept(mask);
            }
        }
    }

    /**
     * Applies each mask to the descendants of its tables, and stores the mask.
     *
     * @param withDescendants reads the tables that have these OIDs, and all tables that inherit from them
     */
    void learnDescendants(Function<Set<Long>, Collection<Table>> withDescendants) {
        for (TrackedMask mask : masks) {
            withDescendants.apply(mask.tables()).forEach(mask::track);
            save.accept(mask);
        }
    }

    /** Masks one of a table's columns if it is computed from a masked one. */
    void derive(long oid, Map<Integer, String> columns, String column, Collection<String> inputs) {
        derivedMask(oid, column, inputs)
                .filter(mask -> columns.containsValue(column) && mask.track(oid, columns))
                .ifPresent(save);
    }

    /**
     * Masks those of these generated columns that are computed from a masked column, and stores each changed mask once.
     */
    void derive(List<ColumnDependents.Generated> generated) {
        List<TrackedMask> changed = new ArrayList<>();
        for (ColumnDependents.Generated column : generated) {
            derivedMask(column.table(), column.name(), column.inputs())
                    .filter(mask -> mask.track(column.table(), Map.of(column.number(), column.name())))
                    .filter(mask -> changed.stream().noneMatch(mask::hasSameIdAs))
                    .ifPresent(changed::add);
        }
        changed.forEach(save);
    }

    /**
     * Returns the masking of each of the table's columns, or empty for a column that is not masked. See
     * {@link Mapping#rowTransform}.
     */
    List<Optional<Masking>> maskingsOf(TableVersion table, IntFunction<UnaryOperator<byte[]>> canonicalText) {
        learn(table.oid(), table.name(), List.of(), table.previousColumns());
        List<TrackedMask> own = masks.stream()
                .filter(mask -> mask.tables().contains(table.oid()))
                .sorted(PRECEDENCE)
                .toList();
        return IntStream.range(0, table.columns().size())
                .mapToObj(index -> maskOf(table, table.columns().get(index), own)
                        .map(mask -> mask.method() == Mask.Method.HASH
                                ? hashing(canonicalText.apply(index))
                                : replacing(mask)))
                .toList();
    }

    private static Optional<TrackedMask> maskOf(TableVersion table, String column, List<TrackedMask> own) {
        return own.stream()
                .filter(mask -> mask.names().contains(column))
                .findFirst()
                .or(() -> own.stream()
                        .filter(mask -> (!table.knownNames().contains(column)
                                        && mask.isMissingFrom(table.oid(), table.columns()))
                                || (table.untraceable().contains(column) && mask.countColumnsIn(table.oid()) > 0))
                        .findFirst());
    }

    /**
     * Returns the mask that a computed column gets from its inputs. Empty if no input is masked, or the user gave the
     * column its own mask.
     */
    private Optional<TrackedMask> derivedMask(long oid, String column, Collection<String> inputs) {
        if (masks.stream().anyMatch(mask -> !mask.isDerived() && mask.covers(oid, column))) {
            return Optional.empty();
        }
        return masks.stream()
                .filter(mask -> inputs.stream().anyMatch(input -> mask.covers(oid, input)))
                .min(PRECEDENCE)
                .map(mask -> findOrAdd(mask.derivedFor(column)));
    }

    private TrackedMask findOrAdd(TrackedMask fresh) {
        Optional<TrackedMask> existing =
                masks.stream().filter(fresh::hasSameIdAs).findFirst();
        if (existing.isEmpty()) {
            masks.add(fresh);
        }
        return existing.orElse(fresh);
    }

    private static Masking replacing(TrackedMask mask) {
        byte[] constant = mask.replacement().getBytes(StandardCharsets.UTF_8);
        return new Masking(mask.method(), value -> constant);
    }

    private Masking hashing(UnaryOperator<byte[]> canonicalText) {
        return new Masking(
                Mask.Method.HASH,
                value -> HexFormat.of()
                        .formatHex(hasher.get().doFinal(canonicalText.apply(value)))
                        .getBytes(StandardCharsets.US_ASCII));
    }

    private static Mac newHasher(byte[] key) {
        try {
            Mac mac = Mac.getInstance(HMAC);
            mac.init(new SecretKeySpec(key, HMAC));
            return mac;
        } catch (GeneralSecurityException missing) {
            throw new IllegalStateException("every Java platform has " + HMAC, missing);
        }
    }
}

package org.pgtandem.internal.subscription.verify;

import static java.util.Objects.requireNonNull;

import java.util.Collection;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.stream.Stream;
import org.pgtandem.internal.check.inventory.Inventory;
import org.pgtandem.internal.check.inventory.Omission;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.target.store.DifferenceStore;
import org.pgtandem.internal.util.Lists;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.VerifyReport;

/**
 * The verdicts of one verify, and what it leaves out. Only {@link #leaveOut} and {@link #setSchemaResult} may be called by
 * other threads.
 */
final class VerifyFindings {
    /**
     * What a round found for one kind of schema difference.
     *
     * @param repaired the names of differences that were recorded, and are gone
     */
    record SchemaResult(List<DifferenceStore.Entry> different, Set<String> repaired) {}

    private final Map<Long, Verdict> tables = new LinkedHashMap<>();
    private final Map<Comparison.Subject, Verdict> others = new EnumMap<>(Comparison.Subject.class);
    private final Map<String, String> leftOut = new ConcurrentSkipListMap<>();

    private final Set<Long> computed = new HashSet<>();
    private final Map<DifferenceStore.Kind, SchemaResult> schemaResults = new ConcurrentHashMap<>();
    private boolean listed;

    /** Returns the verdicts of the tables and of the computed relations, by source OID. */
    Map<Long, Verdict> tables() {
        return tables;
    }

    void addTable(long oid, TableName name) {
        tables.putIfAbsent(oid, new Verdict(Comparison.Subject.TABLE, name.toString()));
    }

    Verdict verdictOf(long oid) {
        return requireNonNull(tables.get(oid));
    }

    /** Adds a relation whose rows the target computes itself. */
    void addComputedRelation(long oid, TableName name) {
        computed.add(oid);
        addTable(oid, name);
    }

    boolean isComputed(long oid) {
        return computed.contains(oid);
    }

    List<Verdict> computedRelations() {
        return computed.stream().map(tables::get).filter(Objects::nonNull).toList();
    }

    /** Returns whether the list of relations has been completed from an inventory. */
    boolean isListed() {
        return listed;
    }

    void markListed() {
        listed = true;
    }

    void setSchemaResult(DifferenceStore.Kind kind, SchemaResult result) {
        schemaResults.put(kind, result);
    }

    /** Returns the schema's results by kind of difference. A kind whose comparison did not finish has no entry. */
    Map<DifferenceStore.Kind, SchemaResult> schemaResults() {
        return schemaResults;
    }

    void add(Comparison.Subject subject) {
        others.put(subject, new Verdict(subject));
    }

    Optional<Verdict> of(Comparison.Subject subject) {
        return Optional.ofNullable(others.get(subject));
    }

    Stream<Verdict> all() {
        return Stream.concat(tables.values().stream(), others.values().stream());
    }

    void leaveOut(String what) {
        leftOut.put(what, what);
    }

    /** Lists what is left out under a heading, replacing an earlier round's list. */
    void leaveOut(String heading, Collection<?> names) {
        if (names.isEmpty()) {
            leftOut.remove(heading);
        } else {
            leftOut.put(heading, heading + ": " + Lists.abbreviate(names));
        }
    }

    /** Lists what an inventory leaves out, replacing an earlier inventory's lists. */
    void leaveOut(Inventory inventory) {
        for (Omission reason : Omission.values()) {
            leaveOut(reason.toString(), inventory.omissions().getOrDefault(reason, List.of()));
        }
        leaveOut(Omission.OURS.toString());
    }

    VerifyReport report() {
        return new VerifyReport(
                all().map(Verdict::result)
                        .sorted(Comparator.comparing(Comparison::subject).thenComparing(Comparison::name))
                        .toList(),
                List.copyOf(leftOut.values()));
    }
}

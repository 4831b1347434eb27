package org.pgtandem.internal.subscription.apply;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.lifecycle.BeforeContainer;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.target.store.CommittedPart;
import org.pgtandem.internal.target.write.Changes;
import org.pgtandem.internal.target.write.KeyPartitions;
import org.pgtandem.internal.target.write.ScratchDatabase;
import org.pgtandem.internal.target.write.TableWriter;
import org.pgtandem.internal.target.write.WriteBatch;

/** There are three tables, whose OIDs on the source are 0, 1 and 2. The last may not be divided by key. */
class PartitionerTest {
    private static final List<TableWriter> TABLES = new ArrayList<>();

    @BeforeContainer
    static void openWriters() {
        try (ScratchDatabase database = new ScratchDatabase()) {
            for (String name : List.of("a", "b", "c")) {
                database.connection().execute("CREATE TABLE public." + name + " (id int PRIMARY KEY)");
                TABLES.add(database.writerFor(name));
            }
        }
    }

    /** After a crash the router skips by the recorded parts, so these must name exactly what their connection wrote. */
    @Property(tries = 300, seed = "1")
    void eachChangeGoesInOrderToTheOneConnectionThatRecordsItsPart(
            @ForAll("changes") List<RowChange> changes, @ForAll @IntRange(min = 2, max = 8) int connections) {
        List<Partitioner.Assignment> assignments = divide(changes, connections);
        assertThat(assignments).hasSizeLessThanOrEqualTo(connections);
        for (Partitioner.Assignment assignment : assignments) {
            Map<TableWriter, List<RowChange>> recorded = byTable(changes.stream()
                    .filter(change -> assignment.committedParts().stream().anyMatch(part -> covers(part, change)))
                    .toList());
            assertThat(assignment.batch().tables()).isNotEmpty().isEqualTo(recorded);
        }
        assertThat(assignments.stream()
                        .flatMap(assignment -> assignment.batch().tables().values().stream())
                        .flatMap(List::stream))
                .containsExactlyInAnyOrderElementsOf(changes);
    }

    @Example
    void aBusyTableIsDividedEvenly() {
        assertThat(sizes(divide(inserts(0, 1024), 4))).containsExactly(256, 256, 256, 256);
    }

    @Example
    void aTableStaysWholeIfItMayNotBeDividedOrAKeyChanges() {
        assertThat(sizes(divide(inserts(2, 1024), 4))).containsExactly(1024);
        List<RowChange> changes = new ArrayList<>(inserts(0, 1024));
        changes.add(Changes.update(0, List.of(1), List.of(2000)));
        assertThat(sizes(divide(changes, 4))).containsExactly(1025);
    }

    @Example
    void aSmallTableGoesWholeToTheLeastLoadedConnection() {
        List<RowChange> changes = new ArrayList<>(inserts(2, 2000));
        changes.addAll(inserts(0, 200));
        changes.addAll(inserts(1, 100));
        assertThat(sizes(divide(changes, 2))).containsExactly(2000, 300);
    }

    @Provide
    Arbitrary<List<RowChange>> changes() {
        return Combinators.combine(
                        Arbitraries.of(0, 1, 2),
                        Arbitraries.integers().between(-1000, 1000),
                        Arbitraries.of(true, false))
                .as((table, id, inserts) ->
                        inserts ? Changes.insert(table, List.of(id)) : Changes.delete(table, List.of(id)))
                .list()
                .ofMaxSize(60);
    }

    private static boolean covers(CommittedPart part, RowChange change) {
        return part.table() == change.table()
                && new KeyPartitions(writerOf(change).layout()).partOf(change, part.parts()) == part.part();
    }

    private static List<Partitioner.Assignment> divide(List<RowChange> changes, int connections) {
        return Partitioner.partition(
                new WriteBatch(byTable(changes), false, false), connections, Set.copyOf(TABLES.subList(0, 2)));
    }

    private static Map<TableWriter, List<RowChange>> byTable(List<RowChange> changes) {
        return changes.stream()
                .collect(Collectors.groupingBy(PartitionerTest::writerOf, LinkedHashMap::new, Collectors.toList()));
    }

    private static TableWriter writerOf(RowChange change) {
        return TABLES.get((int) change.table());
    }

    private static List<RowChange> inserts(int table, int count) {
        return IntStream.range(0, count)
                .mapToObj(id -> Changes.insert(table, List.of(id)))
                .toList();
    }

    private static List<Integer> sizes(List<Partitioner.Assignment> assignments) {
        return assignments.stream().map(assignment -> assignment.batch().size()).toList();
    }
}

package org.pgtandem.internal.subscription.apply;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.source.decode.RowChange;
import org.pgtandem.internal.target.store.CommittedPart;
import org.pgtandem.internal.target.write.KeyPartitions;
import org.pgtandem.internal.target.write.TableWriter;
import org.pgtandem.internal.target.write.WriteBatch;

/**
 * Divides a batch among connections. A table with many changes is split by key, if that is safe. Every other table goes
 * as a whole to the connection that has the fewest changes so far.
 */
final class Partitioner {
    /** The changes that one connection writes. */
    static final class Assignment {
        private final Map<TableWriter, List<RowChange>> tables = new LinkedHashMap<>();
        private final List<CommittedPart> committedParts = new ArrayList<>();
        private int size;

        WriteBatch batch() {
            return new WriteBatch(tables, false, false);
        }

        List<CommittedPart> committedParts() {
            return committedParts;
        }

        private void add(TableWriter table, List<RowChange> changes, int part, int parts) {
            if (!changes.isEmpty()) {
                tables.put(table, changes);
                committedParts.add(new CommittedPart(changes.get(0).table(), part, parts));
                size += changes.size();
            }
        }
    }

    private Partitioner() {}

    static List<Assignment> partition(WriteBatch batch, int count, Set<TableWriter> divisible) {
        List<Assignment> assignments =
                Stream.generate(Assignment::new).limit(count).toList();
        int splitThreshold = batch.size() / count / 4;
        List<Map.Entry<TableWriter, List<RowChange>>> tables =
                new ArrayList<>(batch.tables().entrySet());
        tables.sort(Comparator.comparingInt(table -> -table.getValue().size()));
        for (Map.Entry<TableWriter, List<RowChange>> table : tables) {
            List<RowChange> changes = table.getValue();
            KeyPartitions keys = new KeyPartitions(table.getKey().layout());
            if (changes.size() > splitThreshold && divisible.contains(table.getKey()) && keys.canDivide(changes)) {
                changes.stream()
                        .collect(Collectors.groupingBy(change -> keys.partOf(change, count)))
                        .forEach((part, partChanges) ->
                                assignments.get(part).add(table.getKey(), partChanges, part, count));
            } else {
                Collections.min(assignments, Comparator.comparingInt(assignment -> assignment.size))
                        .add(table.getKey(), changes, 0, 1);
            }
        }
        return assignments.stream().filter(assignment -> assignment.size > 0).toList();
    }
}

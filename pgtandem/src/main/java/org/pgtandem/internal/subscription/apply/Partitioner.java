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

/** Deals a parcel out among connections: a busy table by its keys, and the others whole, each to the least loaded. */
final class Partitioner {
    /** What one connection gets. */
    static final class Portion {
        private final Map<TableWriter, List<RowChange>> tables = new LinkedHashMap<>();
        private final List<CommittedPart> shares = new ArrayList<>();
        private int size;

        WriteBatch batch() {
            return new WriteBatch(tables, false, false);
        }

        List<CommittedPart> shares() {
            return shares;
        }

        private void add(TableWriter table, List<RowChange> changes, int part, int parts) {
            if (!changes.isEmpty()) {
                tables.put(table, changes);
                shares.add(new CommittedPart(changes.get(0).table(), part, parts));
                size += changes.size();
            }
        }
    }

    private Partitioner() {}

    static List<Portion> of(WriteBatch batch, int count, Set<TableWriter> divisible) {
        List<Portion> portions = Stream.generate(Portion::new).limit(count).toList();
        int busy = batch.size() / count / 4;
        List<Map.Entry<TableWriter, List<RowChange>>> tables =
                new ArrayList<>(batch.tables().entrySet());
        tables.sort(Comparator.comparingInt(table -> -table.getValue().size()));
        for (Map.Entry<TableWriter, List<RowChange>> table : tables) {
            List<RowChange> changes = table.getValue();
            KeyPartitions keys = new KeyPartitions(table.getKey().layout());
            if (changes.size() > busy && divisible.contains(table.getKey()) && keys.canDivide(changes)) {
                changes.stream()
                        .collect(Collectors.groupingBy(change -> keys.partOf(change, count)))
                        .forEach((part, some) -> portions.get(part).add(table.getKey(), some, part, count));
            } else {
                Collections.min(portions, Comparator.comparingInt(portion -> portion.size))
                        .add(table.getKey(), changes, 0, 1);
            }
        }
        return portions.stream().filter(portion -> portion.size > 0).toList();
    }
}

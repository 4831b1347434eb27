package org.pgtandem.copy;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.pgtandem.catalog.Lists;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Selection;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.TableStore;

/** Sets the target's sequences to the values that the source's have now. */
public final class Sequences {
    /** Each read takes a lock, and a server has room for only some thousands. */
    private static final int AT_ONCE = 200;

    /** Each sequence, with the tables that own it or draw from it. */
    private static final String USERS = """
            SELECT seqrelid, ARRAY(
                SELECT refobjid::int8 FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = seqrelid AND refclassid = classid AND deptype IN ('a', 'i')
                UNION SELECT adrelid::int8 FROM pg_depend JOIN pg_attrdef d ON classid = 'pg_attrdef'::regclass AND objid = d.oid
                WHERE refclassid = 'pg_class'::regclass AND refobjid = seqrelid)
            FROM pg_sequence
            """;

    private record Value(long last, boolean called) {}

    private final Database source;
    private final Database target;
    private final StoredSubscription subscription;

    public Sequences(Database source, Database target, StoredSubscription subscription) {
        this.source = source;
        this.target = target;
        this.subscription = subscription;
    }

    /** The sequences that go with these tables: those that they use, and those that no table uses. */
    public static List<Relation> belongingTo(Database source, Selection.Chosen chosen) {
        Set<Long> leftOut = chosen.leftOut().stream().map(Relation::oid).collect(toSet());
        Set<Long> wanted = source.query(USERS, row -> Map.entry(row.number(1), row.numbers(2))).stream()
                .filter(entry -> !leftOut.contains(entry.getKey())
                        && (entry.getValue().isEmpty() || !leftOut.containsAll(entry.getValue())))
                .map(Map.Entry::getKey)
                .collect(toSet());
        return chosen.relations().all().stream()
                .filter(relation -> wanted.contains(relation.oid()))
                .toList();
    }

    /** The subscription's sequences, by whether the target has them. */
    public Map<Boolean, List<TableName>> byPresence(Relations relations) {
        Set<TableName> onTarget = Set.copyOf(target.query(
                "SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'S'",
                row -> new TableName(row.text(1), row.text(2))));
        Selection.Chosen chosen = subscription
                .settings()
                .selection()
                .exactly(relations, new TableStore(target, subscription.id()).oids());
        return belongingTo(source, chosen).stream()
                .map(Relation::name)
                .collect(Collectors.partitioningBy(onTarget::contains));
    }

    public void copyValues() {
        for (List<TableName> some :
                Lists.split(requireNonNull(byPresence(new Relations(source)).get(true)), AT_ONCE)) {
            List<Value> wanted = read(source, some);
            List<Value> present = read(target, some);
            List<Integer> moved = IntStream.range(0, some.size())
                    .filter(index -> !wanted.get(index).equals(present.get(index)))
                    .boxed()
                    .toList();
            if (!moved.isEmpty()) {
                target.numbers(
                        "SELECT setval(name::regclass, last, called) FROM unnest(?::text[], ?::int8[], ?::bool[]) AS moved (name, last, called)",
                        moved.stream().map(index -> some.get(index).sql()).toList(),
                        moved.stream().map(index -> wanted.get(index).last()).toList(),
                        moved.stream().map(index -> wanted.get(index).called()).toList());
            }
        }
        // A setval is not flushed unless its transaction has written something else.
        target.update("UPDATE pgtandem.subscription SET phase = phase WHERE id = ?", subscription.id());
    }

    /** Reads each sequence itself: the pg_sequences view hides a value that was set but not yet drawn. */
    private static List<Value> read(Database database, List<TableName> sequences) {
        String query = IntStream.range(0, sequences.size())
                        .mapToObj(index -> "SELECT " + index + ", last_value, is_called FROM "
                                + sequences.get(index).sql())
                        .collect(joining(" UNION ALL "))
                + " ORDER BY 1";
        List<Value> values = new ArrayList<>();
        database.inTransaction(() -> {
            database.execute("SET LOCAL lock_timeout = '200ms'");
            values.addAll(database.queryOnce(query, row -> new Value(row.number(2), row.flag(3))));
        });
        return values;
    }
}

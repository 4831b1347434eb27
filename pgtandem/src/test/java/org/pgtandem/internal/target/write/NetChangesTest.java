package org.pgtandem.internal.target.write;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.pgtandem.internal.target.write.Changes.Special.NULL;
import static org.pgtandem.internal.target.write.Changes.Special.UNCHANGED;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.pgtandem.internal.source.decode.RowChange;

/** The table has four columns, of which the first two are its key if it has one. Values are few, so that keys recur. */
class NetChangesTest {
    private static final int[] KEY = {0, 1};
    private static final int[] ALL = {0, 1, 2, 3};

    enum Identity {
        /** The source sends the old key only if it changes, or has a TOAST value. */
        DEFAULT,
        /** The source sends the whole old row, and the table has a key. */
        FULL,
        /** The source sends the whole old row, and several rows can be identical. */
        KEYLESS;

        int[] columns() {
            return this == KEYLESS ? ALL : KEY;
        }

        List<Object> keyOf(List<Object> row) {
            return row.subList(0, columns().length);
        }
    }

    enum Verb {
        INSERT,
        UPDATE,
        DELETE
    }

    /**
     * @param row chooses the row to update or delete
     * @param assigned a bit for each column that an update assigns
     * @param toasted a bit for each column whose value is sent as unchanged unless it is assigned
     */
    record Command(Verb verb, int row, List<Object> values, int assigned, int toasted) {}

    /** Runs commands as a source does, and leaves out those that it would refuse. */
    private static final class Source {
        final Identity identity;
        final List<List<Object>> rows = new ArrayList<>();
        final List<RowChange> changes = new ArrayList<>();

        /** The keys that an insert or an update has given to a row. */
        final Set<List<Object>> newKeys = new HashSet<>();

        final List<List<Object>> initialRows;

        Source(Identity identity, List<List<Object>> initial, List<Command> commands) {
            this.identity = identity;
            for (List<Object> row : initial) {
                if (isFree(row)) {
                    rows.add(row);
                }
            }
            initialRows = List.copyOf(rows);
            commands.forEach(this::run);
        }

        NetChanges net() {
            return new NetChanges(identity.columns(), ALL, changes);
        }

        private void run(Command command) {
            if (command.verb() == Verb.INSERT) {
                if (isFree(command.values())) {
                    rows.add(command.values());
                    newKeys.add(identity.keyOf(command.values()));
                    changes.add(Changes.insert(1, command.values()));
                }
            } else if (!rows.isEmpty()) {
                List<Object> old = rows.remove(command.row() % rows.size());
                if (command.verb() == Verb.DELETE) {
                    changes.add(Changes.delete(1, oldTuple(old)));
                } else {
                    rows.add(update(old, command));
                }
            }
        }

        private List<Object> update(List<Object> old, Command command) {
            List<Object> updated = new ArrayList<>(old);
            List<Object> sent = new ArrayList<>(old);
            for (int column : ALL) {
                if ((command.assigned() >> column & 1) == 1) {
                    updated.set(column, command.values().get(column));
                    sent.set(column, command.values().get(column));
                } else if ((command.toasted() >> column & 1) == 1
                        && !old.get(column).equals(NULL)) {
                    sent.set(column, UNCHANGED);
                }
            }
            if (!isFree(updated)) {
                return old;
            }
            if (!identity.keyOf(updated).equals(identity.keyOf(old))) {
                newKeys.add(identity.keyOf(updated));
            }
            boolean sendsOld =
                    identity != Identity.DEFAULT || !identity.keyOf(sent).equals(identity.keyOf(old));
            changes.add(Changes.update(1, sendsOld ? oldTuple(old) : null, sent));
            return updated;
        }

        private List<Object> oldTuple(List<Object> old) {
            return identity == Identity.DEFAULT ? List.of(old.get(0), old.get(1), NULL, NULL) : old;
        }

        private boolean isFree(List<Object> row) {
            return identity == Identity.KEYLESS
                    || rows.stream().noneMatch(other -> identity.keyOf(other).equals(identity.keyOf(row)));
        }
    }

    @Property(tries = 2000, seed = "1")
    void theNetChangesGiveTheSameTableAsTheHistory(
            @ForAll Identity identity,
            @ForAll("tables") List<List<Object>> initial,
            @ForAll("histories") List<Command> commands) {
        Source source = new Source(identity, initial, commands);
        NetChanges net = source.net();
        List<List<Object>> untouched = new ArrayList<>(source.initialRows);
        List<List<Object>> target = new ArrayList<>();
        for (NetChanges.NetRow row : net.existing()) {
            List<Object> key = identity.keyOf(Changes.valuesOf(requireNonNull(row.origin)));
            int index = untouched.stream().map(identity::keyOf).toList().indexOf(key);
            assertThat(index).as("the target's row with the key %s", key).isNotNegative();
            List<Object> old = untouched.remove(index);
            if (row.values != null) {
                List<Object> values = Changes.valuesOf(row.values);
                target.add(IntStream.of(ALL)
                        .mapToObj(column -> (values.get(column).equals(UNCHANGED) ? old : values).get(column))
                        .toList());
            }
        }
        target.addAll(untouched);
        net.inserted().forEach(row -> target.add(Changes.valuesOf(row)));
        assertThat(target).containsExactlyInAnyOrderElementsOf(source.rows);
    }

    /** If the target has a row with such a key, applying the history in order would meet a conflict. */
    @Property(tries = 1000, seed = "2")
    void exactlyTheKeysThatCameAndWentAreReported(
            @ForAll boolean full,
            @ForAll("tables") List<List<Object>> initial,
            @ForAll("histories") List<Command> commands) {
        Identity identity = full ? Identity.FULL : Identity.DEFAULT;
        Source source = new Source(identity, initial, commands);
        Set<List<Object>> expected = new HashSet<>(source.newKeys);
        source.rows.forEach(row -> expected.remove(identity.keyOf(row)));
        assertThat(source.net().temporaryKeys().stream()
                        .map(key -> identity.keyOf(Changes.valuesOf(key)))
                        .distinct())
                .containsExactlyInAnyOrderElementsOf(expected);
    }

    @Example
    void aDeletedRowMustBeOnTheTargetOnlyIfItWasUpdatedFirst() {
        List<Object> row = List.of("a", "b", "c", "d");
        RowChange update = Changes.update(1, null, row);
        RowChange delete = Changes.delete(1, row);
        assertThat(net(update, delete).deletesUpdatedRows()).isTrue();
        assertThat(net(delete).deletesUpdatedRows()).isFalse();
        assertThat(net(Changes.insert(1, row), update, delete).deletesUpdatedRows())
                .isFalse();
    }

    @Example
    void keysMoveOnlyIfAnUpdateChangesOne() {
        List<Object> old = List.of("a", "b", "c", "d");
        assertThat(net(Changes.update(1, old, List.of("a", "x", "c", "d"))).changesKeys())
                .isTrue();
        assertThat(net(Changes.update(1, old, List.of("a", UNCHANGED, "x", "d")))
                        .changesKeys())
                .isFalse();
    }

    @Provide
    Arbitrary<List<List<Object>>> tables() {
        return rows().list().ofMaxSize(6);
    }

    @Provide
    Arbitrary<List<Command>> histories() {
        Arbitrary<Integer> bits = Arbitraries.integers().between(0, 15);
        return Combinators.combine(Arbitraries.of(Verb.class), bits, rows(), bits, bits)
                .as(Command::new)
                .list()
                .ofMaxSize(30);
    }

    private static Arbitrary<List<Object>> rows() {
        // The keys (1, 11) and (11, 1) differ only in where one value ends.
        Arbitrary<Object> key = Arbitraries.of("1", "11", "");
        Arbitrary<Object> other = Arbitraries.of("x", "", NULL);
        return Combinators.combine(key, key, other, other).as((a, b, c, d) -> List.of(a, b, c, d));
    }

    private static NetChanges net(RowChange... changes) {
        return new NetChanges(KEY, ALL, List.of(changes));
    }
}

package org.pgtandem.internal.target.store;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;

/** Stores the result of the last round, which is one pass that copies the values of all sequences. */
public final class SequenceRoundStore {
    /**
     * The result of one round.
     *
     * @param problems a line for each sequence whose value could not be copied, with the reason
     */
    public record Round(int count, Duration age, List<String> problems) {}

    private final PgConnection target;
    private final String id;

    SequenceRoundStore(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /**
     * Stores a round's result. The commit of this write also flushes the WAL for the sequence values that the round has
     * set.
     */
    public void save(Round round) {
        target.update("""
                INSERT INTO pgtandem.sequence_rounds VALUES (?, ?, now() - ?::int8 * interval '1 ms', ?)
                ON CONFLICT (subscription) DO UPDATE SET (count, began, troubles) = (excluded.count, excluded.began, excluded.troubles)
                """, id, round.count(), round.age().toMillis(), round.problems());
    }

    public Optional<Round> last() {
        return target.queryFirst(
                "SELECT count, greatest(0, extract(epoch FROM now() - began) * 1000)::int8, troubles FROM pgtandem.sequence_rounds WHERE subscription = ?",
                row -> new Round((int) row.number(1), Duration.ofMillis(row.number(2)), row.textArray(3)),
                id);
    }
}

package org.pgtandem.generator;

import java.sql.SQLException;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.regex.Pattern;
import org.pgtandem.generator.Tally.Heading;

/** Samples the target while a script plays, to check the invariants that ready tables must satisfy at all times. */
final class TargetSampler implements BackgroundLoop.Work {
    private static final String READY =
            "(SELECT table_name FROM pgtandem.tables WHERE state = 'READY' AND standing = 'MEMBER')";

    private static final String BALANCE_CHECK = """
            SELECT CASE WHEN debited <> credited THEN format('debits of %%s, and credits of %%s', debited, credited)
                        WHEN turns <> last THEN format('%%s of the first %%s commits', turns, last) ELSE '' END
            FROM (SELECT coalesce(sum(amount), 0), count(turn), max(turn) FROM debits) d (debited, turns, last),
                 (SELECT coalesce(sum(amount), 0) FROM credits) c (credited)
            WHERE 'debits' IN %1$s AND 'credits' IN %1$s
            """.formatted(READY);

    /** A query for each column that a sequence feeds. It shows the column's highest value if the sequence has not passed that. */
    private static final String SEQUENCE_COLUMNS = """
            SELECT format($q$SELECT format('%%s has %%s, and its sequence is at %%s', %1$L, top, last_value)
                             FROM (SELECT max(%2$I) AS top FROM ONLY %3$s) t, %4$s
                             WHERE top > last_value - (NOT is_called)::int AND %5$L IN $q$,
                          c.relname || '.' || attname, attname, c.oid::regclass, s.oid::regclass, c.relname)
            FROM (SELECT adrelid, adnum, refobjid FROM pg_attrdef a JOIN pg_depend ON classid = a.tableoid AND objid = a.oid
                  UNION SELECT refobjid, refobjsubid, objid FROM pg_depend WHERE deptype = 'i' AND classid = 'pg_class'::regclass) fed (tab, col, seq)
            JOIN pg_class s ON s.oid = seq AND s.relkind = 'S'
            JOIN pg_class c ON c.oid = tab AND c.relkind = 'r' AND c.relnamespace = 'public'::regnamespace
            JOIN pg_attribute ON attrelid = tab AND attnum = col
            """;

    private static final Pattern LOSES_A_SEQUENCE =
            Pattern.compile("RESTART IDENTITY|DROP TABLE|DROP .* CASCADE|SET SCHEMA");

    private final Tally tally;
    private final Queue<String> columns = new ArrayDeque<>();
    private volatile boolean expectsWholeTransactions = true;
    private volatile boolean expectsSequencesAhead = true;

    TargetSampler(Tally tally) {
        this.tally = tally;
    }

    /** Stops expecting whole transactions, which --apply-jobs does not guarantee. */
    void allowPartsOfTransactions() {
        expectsWholeTransactions = false;
    }

    /** A sequence cannot be ahead of rows that are still on their way if the source has dropped, restarted or locked it. */
    void onStep(Step step) {
        if (LOSES_A_SEQUENCE.matcher(step.argument()).find()) {
            expectsSequencesAhead = false;
        }
    }

    void onCaughtUp() {
        expectsSequencesAhead = true;
    }

    @Override
    public void run(Client target) throws SQLException {
        if (expectsWholeTransactions) {
            sampleBalance(target);
        }
        if (!expectsSequencesAhead) {
            columns.clear();
        } else if (columns.isEmpty()) {
            columns.addAll(target.run(SEQUENCE_COLUMNS));
        } else {
            sampleSequence(target, columns.remove() + READY);
        }
    }

    private void sampleBalance(Client target) throws SQLException {
        for (String finding : target.run(BALANCE_CHECK)) {
            tally.count(Heading.SAMPLES, "whole transactions");
            if (!finding.isEmpty() && expectsWholeTransactions) {
                throw new Divergence(Divergence.Kind.PART_OF_A_TRANSACTION, "a reader saw " + finding);
            }
        }
    }

    /** A sequence is read outside the snapshot, so one query can pair old rows with a sequence that was set back since. */
    private void sampleSequence(Client target, String query) throws SQLException {
        List<String> findings = target.run(query);
        tally.count(Heading.SAMPLES, "sequences");
        if (!findings.isEmpty() && !target.run(query).isEmpty() && expectsSequencesAhead) {
            throw new Divergence(Divergence.Kind.SEQUENCE_BEHIND, findings.get(0));
        }
    }
}

package org.pgtandem.internal.subscription.verify;

import java.util.Iterator;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.runtime.BothSides;
import org.pgtandem.internal.target.largeobject.LargeObjectDigest;
import org.pgtandem.internal.target.largeobject.LargeObjectDigests;
import org.pgtandem.internal.target.largeobject.UnrelatedLargeObjects;
import org.pgtandem.model.Comparison;
import org.pgtandem.model.Difference;

/**
 * Compares large objects under one pair of snapshots. Their changes do not stream, so an object that was written since
 * it was copied differs.
 */
final class LargeObjectCheck {
    private final VerifyContext verify;
    private final SnapshotPair snapshots;
    private final Verdict verdict;
    private final DifferenceCollector differences;
    private long unreadable;

    LargeObjectCheck(VerifyContext verify, SnapshotPair snapshots, Verdict verdict) {
        this.verify = verify;
        this.snapshots = snapshots;
        this.verdict = verdict;
        this.differences = new DifferenceCollector(verify.options().maxKeys());
    }

    void run(BothSides<PgConnection> sides) {
        snapshots.beginTransaction(sides.source());
        snapshots.beginTransaction(sides.target());
        merge(
                new LargeObjectDigests(sides.source()).iterator(),
                new LargeObjectDigests(sides.target()).iterator(),
                new UnrelatedLargeObjects(sides.source(), sides.target()));
        Stream.of(sides.source(), sides.target()).forEach(connection -> connection.execute("COMMIT"));
        String unread = unreadable == 0
                ? ""
                : " Our role may not read " + unreadable + " of them on one side or both; grant it SELECT on those.";
        if (differences.isEmpty() && unreadable > 0) {
            verdict.decide(Comparison.Outcome.NOT_COMPARED, unread.strip());
        } else {
            verdict.decide(
                    differences,
                    Comparison.Outcome.DIFFERENT,
                    "Changes to them do not stream. `wait` and `cutover` copy those." + unread);
        }
    }

    private void merge(
            Iterator<LargeObjectDigest> originals, Iterator<LargeObjectDigest> copies, UnrelatedLargeObjects others) {
        LargeObjectDigest copy = nextOf(copies);
        while (originals.hasNext()) {
            LargeObjectDigest original = originals.next();
            differences.countCompared(1);
            for (; copy != null && copy.oid() < original.oid(); copy = nextOf(copies)) {
                add(Difference.Kind.EXTRA, copy, "");
            }
            if (copy == null || copy.oid() > original.oid()) {
                if (!others.contains(original)) {
                    add(Difference.Kind.MISSING, original, "");
                }
            } else {
                compare(original, copy);
                copy = nextOf(copies);
            }
        }
        for (; copy != null; copy = nextOf(copies)) {
            add(Difference.Kind.EXTRA, copy, "");
        }
    }

    private void compare(LargeObjectDigest original, LargeObjectDigest copy) {
        if (!original.readable() || !copy.readable()) {
            unreadable++;
            return;
        }
        List<String> wrong = original.differencesIn(copy, verify.settings());
        if (!wrong.isEmpty()) {
            add(Difference.Kind.CHANGED, original, String.join(", ", wrong));
        }
    }

    private void add(Difference.Kind kind, LargeObjectDigest object, String detail) {
        differences.add(new Difference(kind, String.valueOf(object.oid()), detail));
    }

    private static @Nullable LargeObjectDigest nextOf(Iterator<LargeObjectDigest> digests) {
        return digests.hasNext() ? digests.next() : null;
    }
}

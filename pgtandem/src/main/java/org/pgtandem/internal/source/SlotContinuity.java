package org.pgtandem.internal.source;

import java.util.Locale;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.model.Problem;

/**
 * Checks that the slot still continues from the subscriber's position without a gap, and can be read without harming
 * the source.
 */
public final class SlotContinuity {
    /** Matches one name in {@code synchronous_standby_names}. */
    private static final Pattern STANDBY = Pattern.compile("\"((?:[^\"]|\"\")*)\"|([^\\s,()\"]+)");

    private SlotContinuity() {}

    /**
     * Returns a gap, or a reason why reading the slot would harm the source.
     *
     * @param position reads the subscriber's position. It is called after the slot was read: both only advance, so the
     *     other order could make the slot appear to be ahead
     */
    public static Optional<Problem> problem(PgConnection source, SourceSpec spec, Supplier<Lsn> position) {
        return gap(source, spec, position).or(() -> synchronousStandbyProblem(source));
    }

    /** Returns those of the {@link #problem}s that mean changes are lost, so that only a new slot helps. */
    public static Optional<Problem> gap(PgConnection source, SourceSpec spec, Supplier<Lsn> position) {
        Optional<Slot.State> state = new Slot(source, spec).state();
        return gapInSlot(spec, state, position.get()).or(() -> gapInPublication(source, spec));
    }

    /**
     * Returns why the slot cannot be read from a position. The server would not report a slot that is ahead, and would
     * silently start at the later position.
     *
     * @param state must have been read before the position was
     */
    public static Optional<Problem> gapInSlot(SourceSpec spec, Optional<Slot.State> state, Lsn position) {
        String slot = "replication slot " + spec.objectName() + " on the source ";
        boolean known = !position.equals(Lsn.ZERO) && !position.equals(Lsn.GREATEST);
        String gap = "The changes " + (known ? "after " + position : "that it held") + " cannot be read any more.";
        String hint = spec.kind().gapHint();
        if (state.isEmpty()) {
            return Optional.of(Problem.of(
                    slot + "is gone",
                    "It was dropped, given up at --max-retained-wal, or lost in a failover or a restore. " + gap,
                    hint));
        }
        if (state.get().lost()) {
            return Optional.of(Problem.of(
                    slot + "is lost",
                    "The source invalidated it, as it does past max_slot_wal_keep_size or idle_replication_slot_timeout. "
                            + gap,
                    hint));
        }
        if (!state.get().confirmed().isAfter(position)) {
            return Optional.empty();
        }
        String ahead = slot + "is ahead of the " + spec.kind().destination();
        String cause = "It is at " + state.get().confirmed() + ": someone else advanced it, or the "
                + spec.kind().destination() + " was restored from a backup";
        return Optional.of(
                switch (spec.kind()) {
                    case STREAM -> Problem.of(ahead, cause + ". " + gap, hint);
                    case SUBSCRIPTION ->
                        Problem.of(
                                ahead,
                                cause + " or has failed over to a standby that was behind. " + gap,
                                hint
                                        + " That takes the slot from any other target that still uses it. If this is only a"
                                        + " copy of that one, `pgtandem drop --yes` cleans it and leaves the slot alone.");
                });
    }

    /**
     * Returns a problem if the publication was dropped, replaced or altered. From version 18 the server keeps streaming
     * when the publication is missing, so we must check for ourselves.
     */
    private static Optional<Problem> gapInPublication(PgConnection source, SourceSpec spec) {
        Publication publication = new Publication(source, spec);
        Optional<String> version = publication.version();
        if (version.isPresent() && publication.isUnchanged(version.get(), spec.publicationVersion())) {
            return Optional.empty();
        }
        return Optional.of(Problem.of(
                "publication " + spec.objectName() + " on the source was "
                        + (version.isEmpty() ? "dropped" : "replaced or altered"),
                "Changes made since then may be missing from the stream.",
                spec.kind().gapHint()));
    }

    /**
     * Returns a problem if the source's WAL ends before the position that we have read, which shows that its history
     * has changed. This check works only until the source has written past that position again.
     */
    public static Optional<Problem> walEndsBefore(PgConnection source, SourceSpec spec, Lsn read) {
        Lsn end = Lsn.parse(source.queryString("SELECT pg_current_wal_insert_lsn()::text"));
        return read.isAfter(end)
                ? Optional.of(changedHistory(spec, "Its WAL ends before " + read + ", up to which we have read"))
                : Optional.empty();
    }

    public static Problem changedHistory(SourceSpec spec, String evidence) {
        return Problem.of(
                "the source's history has changed, and the " + spec.kind().destination() + " is ahead of it",
                evidence + ". It has failed over to a standby that was behind, or was restored from a backup.",
                spec.kind().gapHint());
    }

    /**
     * Throws a transient failure if the source is a standby. A host name or an address can lead to a standby for as
     * long as a failover takes.
     */
    public static void requirePrimary(PgConnection source) {
        if (source.queryBoolean("SELECT pg_is_in_recovery()")) {
            throw Failures.transientFailure(
                    "the source is a standby now; list all its servers in --source, or promote this one");
        }
    }

    /**
     * Returns a problem if {@code synchronous_standby_names} matches our connections. The application's commits would
     * then wait for us, and would count as safe although we are not a real standby.
     */
    public static Optional<Problem> synchronousStandbyProblem(PgConnection source) {
        String setting = source.queryString("SELECT current_setting('synchronous_standby_names')");
        boolean namesUs = STANDBY.matcher(setting)
                .results()
                .map(name -> name.group(name.group(1) == null ? 2 : 1))
                .anyMatch(name ->
                        name.equals("*") || name.toLowerCase(Locale.ROOT).startsWith("pgtandem"));
        return namesUs
                ? Optional.of(Problem.of(
                        "synchronous_standby_names on the source would make pgtandem a synchronous standby",
                        "It is " + Sql.literal(setting) + ", so the application's commits could wait for us.",
                        "List the real standbys by name in that setting, and reload that server."))
                : Optional.empty();
    }
}

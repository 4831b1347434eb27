package org.pgtandem.internal.check;

import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceTriggers;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.source.ddl.DdlCapture;
import org.pgtandem.internal.util.Lists;

/** Reports the writes that a cutover's fence cannot stop with the privileges that our roles have. */
public final class FenceChecks {
    private static final String DATABASE_OWNER = "SELECT datdba FROM pg_database WHERE datname = current_database()";
    private static final String SIGNAL_BACKEND_ROLE = "SELECT 'pg_signal_backend'::regrole::oid";
    private static final String TABLE_OWNERS = "SELECT relowner FROM pg_class WHERE oid = ANY (?::oid[])";

    private final CheckFindings findings;
    private final PgConnection source;
    private final PgConnection target;

    public FenceChecks(CheckFindings findings, PgConnection source, PgConnection target) {
        this.findings = findings;
        this.source = source;
        this.target = target;
    }

    /**
     * Runs the checks as a cutover starts. A replicated table that cannot be fenced is an obstacle, because a write to
     * it could be lost.
     *
     * @param wholeSource whether the cutover closes the whole source database, and not only the selected tables
     * @param wholeTarget whether it closes the whole target database during the pause
     */
    public void checkForCutover(Selection.Chosen chosen, boolean wholeSource, boolean wholeTarget) {
        findings.requireStatements(
                Side.SOURCE,
                "fence tables that it does not own",
                MissingMemberships.find(source, TABLE_OWNERS, unfenceableTables(chosen, true)));
        if (wholeSource) {
            warnOfSource(chosen);
            warnOfWhatOnlyASuperuserStops();
        } else if (!DdlCapture.mayCreateEventTriggers(source)) {
            findings.warning(
                    "our role on the source may not create event triggers, so the fence does not stop DDL",
                    "A table's owner can alter it, drop it, and remove the fence's triggers.",
                    "Run no migration on the selected tables during the cutover.");
        }
        if (wholeTarget) {
            warnOfTarget();
        }
    }

    /**
     * Warns, before the subscription is created, of the privileges that a cutover will need, so that the user has to
     * ask an administrator only once.
     */
    void warnInAdvance(Selection.Chosen chosen) {
        List<Long> unpublished = source.queryLongs(
                "SELECT oid FROM pg_class WHERE oid = ANY (?::oid[]) AND (relpersistence <> 'p' OR oid <> ALL (?::oid[]))",
                unfenceableTables(chosen, true),
                chosen.tableOids());
        findings.adviseStatements(
                Side.SOURCE,
                "`cutover` will be refused, since it cannot fence unlogged and parent tables that our role does not own",
                null,
                MissingMemberships.find(source, TABLE_OWNERS, unpublished));
        warnOfSource(chosen);
        warnOfTarget();
    }

    private void warnOfSource(Selection.Chosen chosen) {
        List<Long> unfenceable = unfenceableTables(chosen, false);
        findings.adviseStatements(
                Side.SOURCE,
                "`cutover` cannot give a trigger to these tables, which are not replicated: "
                        + Lists.abbreviate(source.queryStrings("SELECT unnest(?::oid[])::regclass::text", unfenceable)),
                "A session that is read-write can continue to write to them.",
                MissingMemberships.find(source, TABLE_OWNERS, unfenceable));
        findings.adviseStatements(
                Side.SOURCE,
                "`cutover` cannot make the source read-only, since our role does not own that database",
                "Triggers will refuse writes to its tables, but every session stays read-write, and a client with a list of hosts will not move.",
                MissingMemberships.find(source, DATABASE_OWNER));
        findings.adviseStatements(
                Side.SOURCE,
                "`cutover` cannot end other roles' connections to the source",
                "They stay read-write, and the pause will last until their open transactions have ended.",
                MissingMemberships.find(source, SIGNAL_BACKEND_ROLE));
        warnOfLoginTriggers(source);
    }

    private void warnOfTarget() {
        findings.adviseStatements(
                Side.TARGET,
                "`cutover` cannot keep the target read-only until it is complete, since our role does not own that database",
                "A client with a list of hosts may write to it too early. The database's settings will not be copied.",
                MissingMemberships.find(target, DATABASE_OWNER));
        findings.adviseStatements(
                Side.TARGET,
                "`cutover` cannot end other roles' connections to the target",
                "Those that are made during the pause stay read-only after it.",
                MissingMemberships.find(target, SIGNAL_BACKEND_ROLE));
        warnOfLoginTriggers(target);
    }

    private void warnOfLoginTriggers(PgConnection connection) {
        if (Fence.hasLoginTriggers(connection) && !DdlCapture.mayCreateEventTriggers(connection)) {
            findings.warning(
                    "`cutover` cannot make the " + connection.side()
                            + " read-only, since it has login triggers and our role may not create event triggers",
                    "A login trigger that writes would let nobody in. Every session stays read-write, so a client with a list of hosts may choose the wrong one.",
                    null);
        }
    }

    private void warnOfWhatOnlyASuperuserStops() {
        if (source.queryBoolean("SELECT current_setting('is_superuser')::bool")) {
            return;
        }
        findings.warning(
                "our role on the source is no superuser, so the fence is sure to stop only writes to the tables that are there now",
                "A session that is read-write can still draw from sequences and change large objects"
                        + (DdlCapture.mayCreateEventTriggers(source)
                                ? ". "
                                : ", run DDL, write to a table that it creates, and as a table's owner remove its trigger. ")
                        + "Any session can make itself read-write, and a superuser's is not ended and stays so.",
                "Run no migration and write no large object on the source once the cutover has begun.");
    }

    private List<Long> unfenceableTables(Selection.Chosen chosen, boolean replicated) {
        Set<Long> leftOut = chosen.leftOut().stream().map(Relation::oid).collect(Collectors.toSet());
        return new FenceTriggers(source)
                .unownedTables().stream()
                        .filter(oid -> leftOut.contains(oid) != replicated)
                        .toList();
    }
}

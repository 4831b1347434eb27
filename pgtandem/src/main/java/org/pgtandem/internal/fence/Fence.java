package org.pgtandem.internal.fence;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.runtime.CommandContext;
import org.pgtandem.internal.source.BriefLocks;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.PgtandemException;

/**
 * One database's fence, which keeps the application from writing. It consists of the claims of cutovers, each for the
 * whole database or for a selection of tables and rows.
 *
 * <p>Raising a claim activates its {@link FenceTriggers}. A claim for the whole database also sets the
 * {@link ReadOnlyDefault}. A clone or restored dump of the database has the fence's objects, but its claims are
 * ignored, so the triggers do nothing there.
 *
 * <p>The claims and their effects change in one transaction, under one lock. So if one process decides a cutover while
 * another lifts its fence, exactly one of them succeeds, whatever the state of the other database.
 */
public final class Fence {

    /** The settings that the fence sets on the database, and that are not part of the user's configuration. */
    public static final Set<String> SETTINGS = Set.of("default_transaction_read_only");

    private static final int RETRY_MILLIS = 1000;

    private final PgConnection connection;

    public Fence(PgConnection connection) {
        this.connection = connection;
    }

    /** Whether the database has enabled login triggers other than the fence's. */
    public static boolean hasLoginTriggers(PgConnection connection) {
        return connection.queryBoolean(
                "SELECT true FROM pg_event_trigger WHERE evtevent = 'login' AND evtenabled <> 'D' AND evtname <> 'pgtandem_fence_login'");
    }

    /** Returns the claims on this database. A clone or restored dump has none. */
    public List<FenceClaim> claims() {
        return FenceFormat.exists(connection) ? storedClaims() : List.of();
    }

    public Optional<FenceClaim> claimOf(String subscription) {
        return claims().stream()
                .filter(claim -> claim.subscription().equals(subscription))
                .findFirst();
    }

    public List<FenceClaim> claimsNamed(String name) {
        return claims().stream().filter(claim -> claim.name().equals(name)).toList();
    }

    /**
     * Throws if a cutover of this subscription has a claim here. Call before changing anything that a cutover relies
     * on.
     */
    public void requireNoCutoverOf(String subscription) {
        if (claimOf(subscription).isPresent()) {
            throw PgtandemException.refused(
                    "a cutover is under way, or was cut short",
                    null,
                    "Finish it with `pgtandem cutover --yes`, or undo it with `pgtandem cutover --abort`.");
        }
    }

    /**
     * Whether the whole database is fenced. In a clone or restored dump, whether it has the revoked privileges of a
     * fenced database.
     */
    public boolean isDatabaseFenced() {
        return FenceFormat.exists(connection) && new ReadOnlyDefault(connection).isOn();
    }

    /** Whether the fence's objects came here with a clone, a restored dump or an upgrade. */
    public boolean isCopy() {
        return FenceFormat.exists(connection) && !connection.queryBoolean("SELECT pgtandem.fence_is_original()");
    }

    /**
     * Records a claim. If an earlier attempt left a claim for the same subscription, the new claim keeps that stage.
     * Fails if that cutover is already decided.
     */
    public void addClaim(FenceClaim claim) {
        if (isCopy()) {
            removeAll();
        }
        underLock(() -> {
            if (!FenceFormat.exists(connection)) {
                FenceFormat.create(connection);
            }
            Optional<FenceClaim> earlier = claimOf(claim.subscription());
            requireOne(earlier.filter(FenceClaim::isDecided).isPresent() ? 0 : 1);
            FenceFormat.CLAIMS.delete(connection, "subscription = ?", claim.subscription());
            FenceFormat.CLAIMS.insert(
                    connection,
                    "VALUES (?, ?, ?, ?, ?, ?, ?::text, ?, ?, ?)",
                    claim.subscription(),
                    claim.name(),
                    claim.side().name(),
                    claim.peer(),
                    earlier.orElse(claim).stage().name(),
                    claim.attempt(),
                    claim.reverseId().orElse(null),
                    claim.scope().name(),
                    claim.peerAddress(),
                    claim.peerScope().name());
            applyClaims();
        });
        new ReadOnlyDefault(connection).terminateSessionsIfOff();
    }

    public void raise(FenceClaim claim) {
        underLock(() -> advance(claim, FenceClaim.Stage.RAISED));
    }

    /**
     * Decides the cutover, in one transaction with other work on this database. Fails if the fence was lifted
     * meanwhile.
     */
    public void makeFinal(FenceClaim claim, Runnable inSameTransaction) {
        connection.inTransaction(() -> {
            underLock(() -> advance(claim, FenceClaim.Stage.FINAL));
            inSameTransaction.run();
        });
    }

    /** Deletes the claims that pass a test, and returns them. The test runs under the lock. */
    public List<FenceClaim> release(Predicate<FenceClaim> test) {
        List<FenceClaim> released = new ArrayList<>();
        underLock(() -> {
            if (FenceFormat.exists(connection) && !isCopy()) {
                claims().stream().filter(test).forEach(released::add);
                FenceFormat.CLAIMS.delete(
                        connection,
                        "subscription = ANY (?)",
                        released.stream().map(FenceClaim::subscription).toList());
                applyClaims();
            }
        });
        if (FenceFormat.exists(connection) && !isCopy()) {
            new ReadOnlyDefault(connection).terminateSessionsIfOff();
        }
        return released;
    }

    /** Keeps logins to a fenced database working. Call in the transaction that creates or enables a login trigger. */
    public void allowLoginTriggers() {
        if (isDatabaseFenced()) {
            underLock(new ReadOnlyDefault(connection)::allowLoginTriggers);
        }
    }

    /**
     * Removes the objects that no claim needs. Returns false if some, which are inactive, could not be locked and
     * remain for now.
     */
    public boolean removeIfUnused() {
        if (!FenceFormat.exists(connection)) {
            return true;
        }
        if (isCopy()) {
            underLock(this::applyClaims);
        }
        return new FenceTriggers(connection).removeUnclaimed()
                && BriefLocks.tryChange(connection, () -> {
                    if (FenceFormat.exists(connection) && claims().isEmpty()) {
                        OwnSchema.withoutEventTriggers(
                                connection, () -> connection.execute("DO " + Sql.dollarQuote(FenceFormat.DROP)));
                    }
                });
    }

    /**
     * Lifts every claim and removes every object of the fence, waiting for busy tables. It needs no other database, and
     * terminates no session in a clone or restored dump. Returns whether there was a fence.
     */
    public boolean removeAll() {
        if (!FenceFormat.exists(connection)) {
            return false;
        }
        release(claim -> true);
        Waits.until(this::removeIfUnused, RETRY_MILLIS);
        return true;
    }

    /**
     * Returns a psql script that lifts and removes the fence, unless another cutover has a claim. It is for a database
     * that we cannot reach.
     */
    public static String removalScript(String name, String peer) {
        return "DO "
                + Sql.dollarQuote(
                        """
                BEGIN
                    IF to_regclass('pgtandem.fence_undo') IS NULL THEN
                        RETURN;
                    ELSIF EXISTS (SELECT FROM pgtandem.fence_holders WHERE (name, peer) <> (@NAME_AND_PEER@)) THEN
                        RAISE WARNING 'the fence stays, since another cutover has a part in it' USING HINT = 'Run pgtandem drop again.';
                        RETURN;
                    END IF;
                    SET LOCAL pgtandem.ddl_stack = 'q';
                    EXECUTE coalesce((SELECT string_agg(script, '') FROM pgtandem.fence_undo), '');
                @DROP@;
                END""".replace("@DROP@", FenceFormat.DROP.indent(4).stripTrailing())
                                .replace("@NAME_AND_PEER@", Sql.literal(name) + ", " + Sql.literal(peer)))
                + ";\n";
    }

    /** Makes the triggers and the read-only default agree with the claims. Call under the lock. */
    void applyClaims() {
        List<FenceClaim> raised =
                storedClaims().stream().filter(FenceClaim::isRaised).toList();
        // Claims for the whole database share one JSON key, so the last one wins. A source's claim sorts last, because
        // only it adds triggers to new tables.
        String configs = raised.stream()
                .sorted(Comparator.comparing(claim -> claim.side() == Side.SOURCE))
                .map(claim -> "(" + Sql.literal(claim.triggerId()) + ", " + triggerConfigOf(claim) + ")")
                .collect(joining(", "));
        String json = raised.isEmpty()
                ? "{}"
                : connection
                        .queryUnprepared(
                                "SELECT jsonb_object_agg(claim, facts) FROM (VALUES " + configs
                                        + ") raised (claim, facts)",
                                row -> row.text(1))
                        .get(0);
        connection.execute("CREATE OR REPLACE FUNCTION pgtandem.fence_raised() RETURNS jsonb LANGUAGE sql AS "
                + Sql.literal("SELECT " + Sql.literal(json) + "::pg_catalog.jsonb"));
        new ReadOnlyDefault(connection).set(raised.stream().anyMatch(FenceClaim::isForDatabase));
    }

    /**
     * Returns SQL for the JSON that the event triggers read about a claim: whether it is decided, and which triggers to
     * add to tables that are created by sessions with a given application_name prefix.
     */
    private String triggerConfigOf(FenceClaim claim) {
        Optional<String> session = claim.isForDatabase()
                ? Optional.of("pgtandem ")
                : claim.reverseId().map(CommandContext::applicationNamePrefix);
        String triggers = new FenceTriggers(connection)
                .ofTable(claim).stream()
                        .map(trigger -> "jsonb_build_object('name', %s, 'for_rows', %s, 'script', %s)"
                                .formatted(
                                        Sql.literal(trigger.name()),
                                        trigger.forRows(),
                                        Sql.literal(trigger.createSql("%1$s"))))
                        .collect(joining(", "));
        return "jsonb_build_object('decided', %s, 'session', %s, 'guards', jsonb_build_array(%s))"
                .formatted(
                        claim.isDecided(),
                        session.filter(unused -> claim.side() == Side.SOURCE)
                                .map(Sql::literal)
                                .orElse("NULL"),
                        triggers);
    }

    private List<FenceClaim> storedClaims() {
        return connection.query(
                "SELECT subscription, name, side, peer, stage, attempt, way_back, scope, peer_address, peer_scope FROM pgtandem.fence_holders WHERE pgtandem.fence_is_original()",
                row -> new FenceClaim(
                        row.text(1),
                        row.text(2),
                        Side.valueOf(row.text(3)),
                        row.text(4),
                        FenceClaim.Stage.valueOf(row.text(5)),
                        row.text(6),
                        Optional.ofNullable(row.textOrNull(7)),
                        CutoverOptions.Fence.valueOf(row.text(8)),
                        row.text(9),
                        CutoverOptions.Fence.valueOf(row.text(10))));
    }

    private void advance(FenceClaim claim, FenceClaim.Stage stage) {
        requireOne(
                FenceFormat.exists(connection)
                        ? FenceFormat.CLAIMS.update(
                                connection,
                                "?::text AS stage",
                                "subscription = ? AND attempt = ? AND stage <> 'FINAL'",
                                stage.name(),
                                claim.subscription(),
                                claim.attempt())
                        : 0);
        applyClaims();
    }

    private static void requireOne(long rows) {
        if (rows != 1) {
            throw Failures.transientFailure("another command has taken the cutover over");
        }
    }

    private void underLock(Runnable work) {
        connection.atomically(() -> {
            OwnSchema.lock(connection);
            OwnSchema.withoutEventTriggers(connection, work);
        });
    }
}

package org.pgtandem.fence;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Side;
import org.pgtandem.connect.Sql;
import org.pgtandem.connect.Waits;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.source.BriefLocks;
import org.pgtandem.state.Context;
import org.pgtandem.state.OwnSchema;

/**
 * One database's fence: the claims that cutovers have on it, each for the whole database or for a selection.
 *
 * <p>A raised claim brings its {@link Guards} to life, and one for the whole database also sets the {@link
 * ReadOnlyDefault}. A copy of the database has the fence's objects but no claims, so they do nothing there.
 *
 * <p>The claims and their effects change in one transaction, under one lock. So of deciding a cutover and lifting its
 * fence, exactly one succeeds, whoever tries and whatever has become of the other side.
 */
public final class Fence {

    /** The settings that are the fence's, and no part of the database. */
    public static final Set<String> SETTINGS = Set.of("default_transaction_read_only");

    private static final int RETRY_MILLIS = 1000;

    private final Database database;

    public Fence(Database database) {
        this.database = database;
    }

    /** Whether a database has login triggers of its own that are enabled. */
    public static boolean hasLoginTriggers(Database database) {
        return database.holds(
                "SELECT true FROM pg_event_trigger WHERE evtevent = 'login' AND evtenabled <> 'D' AND evtname <> 'pgtandem_fence_login'");
    }

    /** None in a copy. */
    public List<Holder> holders() {
        return FenceFormat.exists(database) ? storedHolders() : List.of();
    }

    public Optional<Holder> holder(String subscription) {
        return holders().stream()
                .filter(holder -> holder.subscription().equals(subscription))
                .findFirst();
    }

    public List<Holder> holdersNamed(String name) {
        return holders().stream().filter(holder -> holder.name().equals(name)).toList();
    }

    /** Refuses a command that would change what a cutover is relying on. */
    public void requireNoCutoverOf(String subscription) {
        if (holder(subscription).isPresent()) {
            throw PgtandemException.refused(
                    "a cutover is under way, or was cut short",
                    null,
                    "Finish it with `pgtandem cutover --yes`, or undo it with `pgtandem cutover --abort`.");
        }
    }

    /** Whether the whole database is closed. In a copy, whether it has the revoked privileges of one that was. */
    public boolean isUp() {
        return FenceFormat.exists(database) && new ReadOnlyDefault(database).isOn();
    }

    /** Whether the fence's objects came here with a clone, a restored dump or an upgrade. */
    public boolean isCopy() {
        return FenceFormat.exists(database) && !database.holds("SELECT pgtandem.fence_is_original()");
    }

    /** Records a claim. One that an earlier attempt has left keeps its stage. */
    public void hold(Holder holder) {
        if (isCopy()) {
            removeAll();
        }
        locked(() -> {
            if (!FenceFormat.exists(database)) {
                FenceFormat.create(database);
            }
            Optional<Holder> earlier = holder(holder.subscription());
            requireOne(earlier.filter(Holder::isDecided).isPresent() ? 0 : 1);
            FenceFormat.HOLDERS.delete(database, "subscription = ?", holder.subscription());
            FenceFormat.HOLDERS.insert(
                    database,
                    "VALUES (?, ?, ?, ?, ?, ?, ?::text, ?, ?, ?)",
                    holder.subscription(),
                    holder.name(),
                    holder.side().name(),
                    holder.peer(),
                    earlier.orElse(holder).stage().name(),
                    holder.attempt(),
                    holder.wayBack().orElse(null),
                    holder.scope().name(),
                    holder.peerAddress(),
                    holder.peerScope().name());
            enforce();
        });
        new ReadOnlyDefault(database).endSessionsIfOff();
    }

    public void raise(Holder holder) {
        locked(() -> advance(holder, Holder.Stage.RAISED));
    }

    /** Decides the cutover, together with other work on this database. Fails if the fence was lifted meanwhile. */
    public void makeFinal(Holder holder, Runnable together) {
        database.inTransaction(() -> {
            locked(() -> advance(holder, Holder.Stage.FINAL));
            together.run();
        });
    }

    /** Gives up the claims that pass a test, which is made under the lock. Returns them. */
    public List<Holder> release(Predicate<Holder> test) {
        List<Holder> released = new ArrayList<>();
        locked(() -> {
            if (FenceFormat.exists(database) && !isCopy()) {
                holders().stream().filter(test).forEach(released::add);
                FenceFormat.HOLDERS.delete(
                        database,
                        "subscription = ANY (?)",
                        released.stream().map(Holder::subscription).toList());
                enforce();
            }
        });
        if (FenceFormat.exists(database) && !isCopy()) {
            new ReadOnlyDefault(database).endSessionsIfOff();
        }
        return released;
    }

    /** Keeps a closed database possible to connect to. Call in the transaction that creates or enables a login trigger. */
    public void allowLoginTriggers() {
        if (isUp()) {
            locked(new ReadOnlyDefault(database)::allowLoginTriggers);
        }
    }

    /** Removes what no claim needs. Returns false if some triggers, which do nothing, had to stay for now. */
    public boolean removeIfUnused() {
        if (!FenceFormat.exists(database)) {
            return true;
        }
        if (isCopy()) {
            locked(this::enforce);
        }
        return new Guards(database).removeUnclaimed()
                && BriefLocks.tryChange(database, () -> {
                    if (FenceFormat.exists(database) && holders().isEmpty()) {
                        OwnSchema.withoutEventTriggers(
                                database, () -> database.execute("DO " + Sql.block(FenceFormat.DROP)));
                    }
                });
    }

    /**
     * Lifts every claim and removes every object of the fence, waiting for tables that are busy. It needs no other
     * database, and in a copy it ends no session. Returns whether there was a fence.
     */
    public boolean removeAll() {
        if (!FenceFormat.exists(database)) {
            return false;
        }
        release(holder -> true);
        Waits.until(this::removeIfUnused, RETRY_MILLIS);
        return true;
    }

    /** What lifts and removes the fence in psql, for a database that we cannot reach, unless another cutover needs it. */
    public static String removalScript(String name, String peer) {
        return "DO "
                + Sql.block("""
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
    void enforce() {
        List<Holder> raised = storedHolders().stream().filter(Holder::isRaised).toList();
        // Of several claims for the whole database the last counts, and only a source's has triggers to pass on.
        String facts = raised.stream()
                .sorted(Comparator.comparing(holder -> holder.side() == Side.SOURCE))
                .map(holder -> "(" + Sql.literal(holder.claim()) + ", " + factsOf(holder) + ")")
                .collect(joining(", "));
        String json = raised.isEmpty()
                ? "{}"
                : database.queryOnce(
                                "SELECT jsonb_object_agg(claim, facts) FROM (VALUES " + facts
                                        + ") raised (claim, facts)",
                                row -> row.text(1))
                        .get(0);
        database.execute("CREATE OR REPLACE FUNCTION pgtandem.fence_raised() RETURNS jsonb LANGUAGE sql AS "
                + Sql.literal("SELECT " + Sql.literal(json) + "::pg_catalog.jsonb"));
        new ReadOnlyDefault(database).set(raised.stream().anyMatch(Holder::isForDatabase));
    }

    /** What the event triggers need to know: the tables that a session of this name creates get these triggers. */
    private String factsOf(Holder holder) {
        Optional<String> session = holder.isForDatabase()
                ? Optional.of("pgtandem ")
                : holder.wayBack().map(Context::sessionPrefix);
        String guards = new Guards(database)
                .ofTable(holder).stream()
                        .map(guard -> "jsonb_build_object('name', %s, 'for_rows', %s, 'script', %s)"
                                .formatted(
                                        Sql.literal(guard.name()),
                                        guard.forRows(),
                                        Sql.literal(guard.creation("%1$s"))))
                        .collect(joining(", "));
        return "jsonb_build_object('decided', %s, 'session', %s, 'guards', jsonb_build_array(%s))"
                .formatted(
                        holder.isDecided(),
                        session.filter(unused -> holder.side() == Side.SOURCE)
                                .map(Sql::literal)
                                .orElse("NULL"),
                        guards);
    }

    private List<Holder> storedHolders() {
        return database.query(
                "SELECT subscription, name, side, peer, stage, attempt, way_back, scope, peer_address, peer_scope FROM pgtandem.fence_holders WHERE pgtandem.fence_is_original()",
                row -> new Holder(
                        row.text(1),
                        row.text(2),
                        Side.valueOf(row.text(3)),
                        row.text(4),
                        Holder.Stage.valueOf(row.text(5)),
                        row.text(6),
                        Optional.ofNullable(row.textOrNull(7)),
                        CutoverOptions.Fence.valueOf(row.text(8)),
                        row.text(9),
                        CutoverOptions.Fence.valueOf(row.text(10))));
    }

    private void advance(Holder holder, Holder.Stage stage) {
        requireOne(
                FenceFormat.exists(database)
                        ? FenceFormat.HOLDERS.update(
                                database,
                                "?::text AS stage",
                                "subscription = ? AND attempt = ? AND stage <> 'FINAL'",
                                stage.name(),
                                holder.subscription(),
                                holder.attempt())
                        : 0);
        enforce();
    }

    private static void requireOne(long rows) {
        if (rows != 1) {
            throw Failures.passing("another command has taken the cutover over");
        }
    }

    private void locked(Runnable work) {
        database.atomically(() -> {
            OwnSchema.lock(database);
            OwnSchema.withoutEventTriggers(database, work);
        });
    }
}

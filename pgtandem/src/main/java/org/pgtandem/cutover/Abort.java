package org.pgtandem.cutover;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.pgtandem.catalog.ServerIdentity;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Endpoint;
import org.pgtandem.connect.Failures;
import org.pgtandem.connect.Scope;
import org.pgtandem.connect.Side;
import org.pgtandem.fence.Fence;
import org.pgtandem.fence.Holder;
import org.pgtandem.fence.Tidying;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.state.Context;

/** {@code cutover --abort}. It goes by the claims on the fences, so that it can open a source whose target is gone. */
public final class Abort {
    private static final String SESSION = "pgtandem abort";

    private final Context given;
    private final CutoverOptions options;
    private final Scope scope;
    private final List<String> done = new ArrayList<>();
    private final List<Database> reached = new ArrayList<>();
    private @Nullable Problem unreachable;

    public Abort(Context given, CutoverOptions options, Scope scope) {
        this.given = given;
        this.options = options;
        this.scope = scope;
    }

    /** Returns a line for each thing that was undone. */
    public List<String> run() {
        // Either may be the source: a failback runs from the given target.
        Map<Database, Set<String>> lifted = new HashMap<>();
        connect(given.source())
                .ifPresent(source -> lifted.put(source, lift(source, holder -> holder.mayBeWith(given.target()))));
        connect(given.target())
                .ifPresent(target -> lifted.put(target, lift(target, holder -> holder.mayBeWith(given.source()))));
        if (unreachable != null) {
            // Only the target knows whether --before-fence has started, so it is taken to have.
            if (options.onAbort().isPresent()
                    && lifted.values().stream().anyMatch(subscriptions -> !subscriptions.isEmpty())) {
                runOnAbort();
            }
            throw new PgtandemException(
                    PgtandemException.Kind.FAILED,
                    Problem.of(
                            (done.isEmpty() ? "" : String.join("; ", done) + "; but ") + unreachable.message(),
                            unreachable.detail().orElse(null),
                            "Run `pgtandem cutover --abort` again when it is back."),
                    null);
        }
        // Now a selection's claim can be told whatever address it was made under.
        lifted.forEach((database, subscriptions) -> subscriptions.addAll(lift(database, isOurs(database))));
        if (Stream.concat(abandoned(reached.get(0), reached.get(1)), abandoned(reached.get(1), reached.get(0)))
                .anyMatch(holder -> holder.stage() == Holder.Stage.RAISED)) {
            runOnAbort();
        }
        cleanUp(reached.get(0), reached.get(1), requireNonNull(lifted.get(reached.get(0))));
        cleanUp(reached.get(1), reached.get(0), requireNonNull(lifted.get(reached.get(1))));
        if (done.isEmpty()) {
            reached.forEach(this::requireNoneDecided);
            reached.forEach(Tidying::removeFence);
        }
        return done;
    }

    private Optional<Database> connect(Endpoint endpoint) {
        try {
            Database database = scope.open(endpoint, SESSION);
            reached.add(database);
            return Optional.of(database);
        } catch (DatabaseException failure) {
            unreachable = Failures.unreachable(endpoint, failure);
            return Optional.empty();
        }
    }

    /** Returns the subscriptions whose undecided claims it gave up. */
    private Set<String> lift(Database database, Predicate<Holder> ours) {
        Set<String> lifted = new HashSet<>();
        for (Holder holder : new Fence(database).holdersNamed(given.name())) {
            if (holder.side() == Side.SOURCE && !holder.isDecided() && ours.test(holder)) {
                endCutoverSessions(database, holder.subscription());
                if (new Retreat(given.name(), holder.subscription(), database).openSource()) {
                    lifted.add(holder.subscription());
                    done.add(database.side() + ": "
                            + (new Fence(database).isUp()
                                    ? "gave up this cutover; another keeps the fence up"
                                    : "takes the application's writes"));
                }
            }
        }
        return lifted;
    }

    /** Tenants that move to different targets may use one name. Call once both databases are reached. */
    private Predicate<Holder> isOurs(Database database) {
        String peer =
                ServerIdentity.of(reached.get(1 - reached.indexOf(database))).key();
        return holder -> holder.isForDatabase() || holder.peer().equals(peer);
    }

    private void runOnAbort() {
        try {
            new Hooks(options, true).onAbort();
        } catch (PgtandemException failure) {
            throw new PgtandemException(
                    failure.kind(),
                    Problem.of(
                            "the fence is lifted, but " + failure.problem().message(),
                            failure.problem().detail().orElse(null),
                            unreachable == null ? "Run the same command again." : "Run that command yourself."),
                    failure);
        }
        done.add(
                options.onAbort().isPresent()
                        ? "ran --on-abort"
                        : "no --on-abort was given: if --before-fence has paused something, resume it yourself");
    }

    /** The claims on the target whose counterparts on the source have been given up. */
    private Stream<Holder> abandoned(Database source, Database target) {
        String peer = ServerIdentity.of(source).key();
        return new Fence(target)
                .holdersNamed(given.name()).stream()
                        .filter(holder ->
                                holder.side() == Side.TARGET && holder.peer().equals(peer))
                        .filter(holder ->
                                new Fence(source).holder(holder.subscription()).isEmpty());
    }

    private void cleanUp(Database source, Database target, Set<String> lifted) {
        Set<String> abandoned = new HashSet<>(lifted);
        abandoned(source, target).map(Holder::subscription).forEach(abandoned::add);
        for (String id : abandoned) {
            endCutoverSessions(target, id);
            new Retreat(given.name(), id, source).cleanUp(target);
            done.add("removed all that the cutover had made; the subscription goes on as before");
        }
    }

    /** A frozen command may be holding locks. One that is alive finds its connections gone, and retreats too. */
    private static void endCutoverSessions(Database database, String id) {
        database.texts(
                "SELECT pg_terminate_backend(pid)::text FROM pg_stat_activity WHERE application_name = ? AND datname = current_database() AND usename = current_user",
                Sides.sessionOf(id));
    }

    private void requireNoneDecided(Database database) {
        if (new Fence(database)
                .holdersNamed(given.name()).stream().anyMatch(isOurs(database).and(Holder::isDecided))) {
            throw PgtandemException.refused(
                    "the cutover is decided, and cannot be aborted",
                    "The new primary may have taken writes.",
                    "If it is unfinished, run it again without --abort. With a way back, `pgtandem cutover --failback` then goes back. `pgtandem drop --yes --unfence` opens the old primary as it is.");
        }
    }
}

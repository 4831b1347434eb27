package org.pgtandem.generator;

import static org.pgtandem.generator.Step.Verb.ADD;
import static org.pgtandem.generator.Step.Verb.BEGIN;
import static org.pgtandem.generator.Step.Verb.CHECK;
import static org.pgtandem.generator.Step.Verb.COMMIT;
import static org.pgtandem.generator.Step.Verb.CRASH;
import static org.pgtandem.generator.Step.Verb.CUT;
import static org.pgtandem.generator.Step.Verb.DDL;
import static org.pgtandem.generator.Step.Verb.HOLD;
import static org.pgtandem.generator.Step.Verb.KILL;
import static org.pgtandem.generator.Step.Verb.PAUSE;
import static org.pgtandem.generator.Step.Verb.PREPARE;
import static org.pgtandem.generator.Step.Verb.REACH;
import static org.pgtandem.generator.Step.Verb.RELEASE;
import static org.pgtandem.generator.Step.Verb.REMOVE;
import static org.pgtandem.generator.Step.Verb.REPAIR;
import static org.pgtandem.generator.Step.Verb.RESTART;
import static org.pgtandem.generator.Step.Verb.RESUME;
import static org.pgtandem.generator.Step.Verb.RESYNC;
import static org.pgtandem.generator.Step.Verb.ROLLBACK;
import static org.pgtandem.generator.Step.Verb.SET;
import static org.pgtandem.generator.Step.Verb.SLEEP;
import static org.pgtandem.generator.Step.Verb.SQL;
import static org.pgtandem.generator.Step.Verb.STALL;
import static org.pgtandem.generator.Step.Verb.START;
import static org.pgtandem.generator.Step.Verb.TELLER;
import static org.pgtandem.generator.Step.Verb.TERMINATE;
import static org.pgtandem.generator.Step.Verb.VERIFY;

import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeSet;
import org.pgtandem.internal.runtime.FaultPoint;

/** Writes the script of a seed: a schema, and then writes, DDL, commands and faults at random. */
final class Author {
    private static final List<FaultPoint> SETTING_UP = pointsFrom(FaultPoint.INTENT_STORED, FaultPoint.STEP_FINISHED);
    private static final List<FaultPoint> COPYING = List.of(
            FaultPoint.REQUEST_TAKEN,
            FaultPoint.COPY_BEGUN,
            FaultPoint.RANGE_COPIED,
            FaultPoint.ROWS_LOADED,
            FaultPoint.ROWS_LOADED,
            FaultPoint.KEPT_CHANGES_APPLIED,
            FaultPoint.TABLE_READY);
    private static final List<FaultPoint> ADDING = pointsFrom(FaultPoint.TABLE_PUBLISHED, FaultPoint.TABLE_ADMITTED);

    private final Dice dice;
    private final Schemas schemas;
    private final Writes writes;
    private final Migrations migrations;
    private final boolean spreads;
    private final List<Step> steps = new ArrayList<>();
    private final Set<Integer> open = new TreeSet<>();
    private final Set<Integer> prepared = new TreeSet<>();
    private final List<String> absent = new ArrayList<>();
    private boolean anyPartitions;

    private Author(Dice dice) {
        this.dice = dice;
        this.schemas = new Schemas(dice);
        this.writes = new Writes(dice);
        this.migrations = new Migrations(dice, schemas, writes);
        this.spreads = dice.chance(30);
    }

    /** @param versions in ascending order */
    static Script write(long seed, List<String> versions, int scenes) {
        // Consecutive seeds begin with nearly the same numbers unless they are mixed first.
        Dice dice = new Dice(new Random(new SplittableRandom(seed).nextLong()));
        int one = dice.between(0, versions.size() - 1);
        int other = dice.between(0, versions.size() - 1);
        Author author = new Author(dice);
        author.opening();
        for (int scene = 0; scene < scenes; scene++) {
            author.scene();
        }
        return new Script(versions.get(Math.min(one, other)), versions.get(Math.max(one, other)), author.steps);
    }

    private void opening() {
        boolean excludes = dice.chance(35);
        for (int count = dice.between(2, 4); count > 0; count--) {
            say(DDL, 0, schemas.create(excludes && dice.chance(40) ? "x" : dice.oneOf("t", "t", "s")));
        }
        for (Sketch table : schemas.tables) {
            say(SQL, 0, writes.insert(table, dice.between(10, 60)));
            if (dice.chance(35)) {
                say(SQL, 0, writes.large(table));
            }
            if (table.isExcluded()) {
                absent.add(table.name);
            }
        }
        if (excludes) {
            say(SET, "exclude x*");
        }
        if (dice.chance(20)) {
            say(SET, "process own");
        }
        if (dice.chance(70)) {
            say(TELLER, "on");
        }
        if (dice.chance(50)) {
            holdDuring(dice.among(SETTING_UP), this::start);
        } else {
            start();
            work();
        }
        if (dice.chance(75)) {
            check();
        }
    }

    private void scene() {
        switch (dice.between(0, 18)) {
            case 0 -> work();
            case 1, 2, 3, 4 -> {
                // A later fault often meets the run while it recovers from the one before.
                for (int count = dice.between(1, 4); count > 0; count--) {
                    work();
                    fault();
                }
            }
            case 17 -> {
                // In a steady stream, most commits have not waited for the target's disk.
                check();
                for (int count = dice.between(2, 6); count > 0; count--) {
                    say(SQL, 0, writes.any(dice.among(schemas.tables)));
                    say(SLEEP, dice.between(20, 300));
                }
                say(CRASH, "target");
            }
            case 5, 15 -> migrate();
            case 6, 7 -> resync();
            case 18 -> straddle();
            case 8 -> addOrRemove();
            case 9, 10 -> backlog();
            case 11 ->
                holdDuring(dice.chance(50) ? FaultPoint.BATCH_WRITTEN : FaultPoint.BATCH_COMMITTED, () -> write(0));
            case 12 -> {
                say(STALL, side());
                work();
                if (dice.chance(50)) {
                    fault();
                }
                say(RELEASE);
            }
            case 13 -> {
                work();
                say(VERIFY);
            }
            case 14 -> {
                // The connection is cut when this text next passes, for example while a COMMIT is being sent.
                check();
                if (dice.chance(60)) {
                    say(CUT, "target", dice.oneOf("COMMIT", "COMMIT", "UPDATE", "COPY", "INSERT"));
                } else {
                    say(CUT, "source", dice.oneOf("COPY", "last_value", "debits"));
                }
                work();
            }
            default -> check();
        }
    }

    private void check() {
        say(CHECK);
        open.clear();
        prepared.clear();
    }

    private void start() {
        say(SET, "jobs", dice.between(1, 3));
        if (spreads) {
            say(SET, "apply-jobs", dice.between(1, 4));
        }
        say(START);
    }

    /** Stops one of the run's threads between two durable steps, while other things happen. */
    private void holdDuring(FaultPoint point, Runnable cause) {
        say(HOLD, point);
        cause.run();
        say(REACH, 2000);
        if (dice.chance(25)) {
            migrate();
        }
        work();
        if (dice.chance(50)) {
            endAll();
        }
        if (dice.chance(60)) {
            fault();
        }
        say(RELEASE);
    }

    private void resync() {
        Sketch table = dice.among(schemas.tables);
        String names = table.name
                + (dice.chance(25) ? " " + dice.oneOf("debits", "credits", dice.among(schemas.tables).name) : "");
        if (dice.chance(60)) {
            // This transaction is open when the copy takes its snapshot.
            int session = session();
            begin(session);
            say(SQL, session, writes.insert(table, 3));
        }
        if (dice.chance(65)) {
            holdDuring(dice.among(COPYING), () -> say(RESYNC, names));
        } else {
            say(dice.chance(70) ? RESYNC : REPAIR, names);
            work();
        }
    }

    /** Adds transactions that write a table, are open when its copy takes its snapshot, and commit afterwards. */
    private void straddle() {
        Sketch table = dice.among(schemas.tables);
        check();
        for (int session = dice.between(1, 3); session > 0; session--) {
            begin(session);
            say(SQL, session, writes.insert(table, 2));
        }
        holdDuring(FaultPoint.ROWS_LOADED, () -> say(RESYNC, table.name, "debits"));
    }

    private void addOrRemove() {
        if (absent.isEmpty() || dice.chance(20)) {
            List<String> steady = new ArrayList<>(List.of("debits", "credits"));
            schemas.tables.stream()
                    .filter(Sketch::isSteady)
                    .forEach(table -> steady.addAll(List.of(table.name, table.name, table.name)));
            absent.add(dice.among(steady));
            say(REMOVE, absent.get(absent.size() - 1));
            work();
        }
        if (dice.chance(75)) {
            String name = absent.remove(dice.between(0, absent.size() - 1));
            if (dice.chance(50)) {
                endAll();
                holdDuring(dice.among(ADDING), () -> say(ADD, name));
            } else {
                say(ADD, name);
            }
        }
    }

    private void backlog() {
        boolean pauses = dice.chance(35);
        if (dice.chance(50)) {
            check();
        }
        say(pauses ? PAUSE : KILL);
        for (int count = dice.between(1, 3); count > 0; count--) {
            work();
            if (dice.chance(spreads ? 80 : 30)) {
                say(SQL, 0, writes.large(dice.among(schemas.tables)));
            }
            if (dice.chance(35)) {
                // Skips to the next segment of WAL, and so makes the backlog look long enough to be read in slices.
                say(SQL, 0, "SELECT pg_switch_wal()");
            }
        }
        Runnable goOn = pauses ? () -> say(RESUME) : this::start;
        if (dice.chance(40)) {
            holdDuring(spreads ? FaultPoint.SHARE_WRITTEN : FaultPoint.BATCH_COMMITTED, goOn);
        } else {
            goOn.run();
        }
    }

    private void fault() {
        if (dice.chance(50)) {
            say(SLEEP, dice.between(1, 400));
        }
        switch (dice.between(0, 11)) {
            case 0, 1, 10 -> say(CUT, side());
            case 2, 3, 11 -> say(TERMINATE, side(), dice.oneOf("all", String.valueOf(dice.between(0, 9))));
            case 4, 5 -> say(CRASH, "target");
            case 6 -> say(CRASH, "source");
            case 7 -> say(RESTART, side());
            default -> {
                say(KILL);
                start();
            }
        }
    }

    private void work() {
        for (int count = dice.between(2, 9); count > 0; count--) {
            int roll = dice.between(0, 19);
            if (roll == 0) {
                migrate();
            } else if (roll < 6) {
                write(0);
            } else {
                advance(session());
            }
        }
    }

    /** Takes one session's transaction a step further, so that those of several sessions interleave. */
    private void advance(int session) {
        if (prepared.contains(session)) {
            end(session);
            return;
        }
        begin(session);
        if (dice.chance(15)) {
            say(SQL, session, "SAVEPOINT s");
            write(session);
            say(SQL, session, dice.oneOf("ROLLBACK TO s", "ROLLBACK TO s", "RELEASE s"));
        }
        write(session);
        if (dice.chance(8)) {
            say(PREPARE, session);
            prepared.add(session);
        } else if (dice.chance(55)) {
            end(session);
        }
    }

    private void write(int session) {
        Sketch table = dice.among(schemas.tables);
        anyPartitions |= schemas.tables.stream().anyMatch(each -> !each.standsAlone());
        int roll = dice.between(0, 39);
        if (roll == 0) {
            endAllBut(session);
            say(SQL, session, writes.truncate(table, !anyPartitions));
        } else {
            say(SQL, session, roll < 4 ? writes.large(table) : writes.any(table));
        }
    }

    private void migrate() {
        int session = dice.chance(50) ? 0 : session();
        // DDL that may be refused or rolled back is of the kind on which no later statement depends.
        boolean risky = dice.chance(15);
        if (!risky) {
            endAll();
        }
        if (session != 0) {
            begin(session);
            say(SQL, session, writes.any(dice.among(schemas.tables)));
        }
        for (int count = dice.between(1, 3); count > 0; count--) {
            String statements = risky ? migrations.other(dice.among(schemas.tables)) : migrations.any();
            anyPartitions |= schemas.tables.stream().anyMatch(each -> !each.standsAlone());
            say(DDL, session, statements);
            say(SQL, session, writes.any(dice.among(schemas.tables)));
        }
        if (session != 0 && !risky) {
            end(session, COMMIT);
        }
    }

    private void begin(int session) {
        if (prepared.contains(session)) {
            end(session);
        }
        if (open.add(session)) {
            say(BEGIN, session);
        }
    }

    private void end(int session) {
        end(session, dice.chance(88) ? COMMIT : ROLLBACK);
    }

    private void end(int session, Step.Verb how) {
        say(how, session);
        open.remove(session);
        prepared.remove(session);
    }

    private void endAll() {
        endAllBut(0);
    }

    private void endAllBut(int session) {
        open.stream().filter(other -> other != session).toList().forEach(this::end);
    }

    private int session() {
        return dice.between(1, 3);
    }

    private String side() {
        return dice.oneOf("source", "target");
    }

    private void say(Step.Verb verb, Object... words) {
        steps.add(verb.with(words));
    }

    private static List<FaultPoint> pointsFrom(FaultPoint first, FaultPoint last) {
        return List.copyOf(EnumSet.range(first, last));
    }
}

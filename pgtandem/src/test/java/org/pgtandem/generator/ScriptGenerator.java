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
final class ScriptGenerator {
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
    private final TableGenerator schemas;
    private final WriteGenerator writes;
    private final DdlGenerator migrations;
    private final boolean usesParallelApply;
    private final List<Step> steps = new ArrayList<>();
    private final Set<Integer> open = new TreeSet<>();
    private final Set<Integer> prepared = new TreeSet<>();
    private final List<String> absent = new ArrayList<>();
    private boolean anyPartitions;

    private ScriptGenerator(Dice dice) {
        this.dice = dice;
        this.schemas = new TableGenerator(dice);
        this.writes = new WriteGenerator(dice);
        this.migrations = new DdlGenerator(dice, schemas, writes);
        this.usesParallelApply = dice.chance(30);
    }

    /** @param versions in ascending order */
    static Script write(long seed, List<String> versions, int scenarios) {
        // Consecutive seeds begin with nearly the same numbers unless they are mixed first.
        Dice dice = new Dice(new Random(new SplittableRandom(seed).nextLong()));
        int one = dice.between(0, versions.size() - 1);
        int other = dice.between(0, versions.size() - 1);
        ScriptGenerator generator = new ScriptGenerator(dice);
        generator.addSetup();
        for (int scenario = 0; scenario < scenarios; scenario++) {
            generator.addScenario();
        }
        if (dice.chance(35)) {
            generator.steps.add(0, Script.WITHOUT_TRIGGERS);
        }
        return new Script(versions.get(Math.min(one, other)), versions.get(Math.max(one, other)), generator.steps);
    }

    private void addSetup() {
        boolean excludes = dice.chance(35);
        for (int count = dice.between(2, 4); count > 0; count--) {
            addStep(DDL, 0, schemas.create(excludes && dice.chance(40) ? "x" : dice.oneOf("t", "t", "s")));
        }
        for (TableModel table : schemas.tables) {
            addStep(SQL, 0, writes.insert(table, dice.between(10, 60)));
            if (dice.chance(35)) {
                addStep(SQL, 0, writes.large(table));
            }
            if (table.isExcluded()) {
                absent.add(table.name);
            }
        }
        if (excludes) {
            addStep(SET, "exclude x*");
        }
        if (dice.chance(20)) {
            addStep(SET, "process own");
        }
        if (dice.chance(70)) {
            addStep(TELLER, "on");
        }
        if (dice.chance(50)) {
            holdDuring(dice.among(SETTING_UP), this::start);
        } else {
            start();
            addTransactions();
        }
        if (dice.chance(75)) {
            check();
        }
    }

    private void addScenario() {
        switch (dice.between(0, 18)) {
            case 0 -> addTransactions();
            case 1, 2, 3, 4 -> {
                // A later fault often meets the run while it recovers from the one before.
                for (int count = dice.between(1, 4); count > 0; count--) {
                    addTransactions();
                    fault();
                }
            }
            case 17 -> {
                // In a steady stream, most commits have not waited for the target's disk.
                check();
                for (int count = dice.between(2, 6); count > 0; count--) {
                    addStep(SQL, 0, writes.any(dice.among(schemas.tables)));
                    addStep(SLEEP, dice.between(20, 300));
                }
                addStep(CRASH, "target");
            }
            case 5, 15 -> migrate();
            case 6, 7 -> resync();
            case 18 -> spanCopySnapshot();
            case 8 -> addOrRemove();
            case 9, 10 -> backlog();
            case 11 ->
                holdDuring(dice.chance(50) ? FaultPoint.BATCH_WRITTEN : FaultPoint.BATCH_COMMITTED, () -> write(0));
            case 12 -> {
                addStep(STALL, randomSide());
                addTransactions();
                if (dice.chance(50)) {
                    fault();
                }
                addStep(RELEASE);
            }
            case 13 -> {
                addTransactions();
                addStep(VERIFY);
            }
            case 14 -> {
                // The connection is cut when this text next passes, for example while a COMMIT is being sent.
                check();
                if (dice.chance(60)) {
                    addStep(CUT, "target", dice.oneOf("COMMIT", "COMMIT", "UPDATE", "COPY", "INSERT"));
                } else {
                    addStep(CUT, "source", dice.oneOf("COPY", "last_value", "debits"));
                }
                addTransactions();
            }
            default -> check();
        }
    }

    private void check() {
        addStep(CHECK);
        open.clear();
        prepared.clear();
    }

    private void start() {
        addStep(SET, "jobs", dice.between(1, 3));
        if (usesParallelApply) {
            addStep(SET, "apply-jobs", dice.between(1, 4));
        }
        addStep(START);
    }

    /** Stops one of the run's threads between two durable steps, while other things happen. */
    private void holdDuring(FaultPoint point, Runnable cause) {
        addStep(HOLD, point);
        cause.run();
        addStep(REACH, 2000);
        if (dice.chance(25)) {
            migrate();
        }
        addTransactions();
        if (dice.chance(50)) {
            endAll();
        }
        if (dice.chance(60)) {
            fault();
        }
        addStep(RELEASE);
    }

    private void resync() {
        TableModel table = dice.among(schemas.tables);
        String names = table.name
                + (dice.chance(25) ? " " + dice.oneOf("debits", "credits", dice.among(schemas.tables).name) : "");
        if (dice.chance(60)) {
            // This transaction is open when the copy takes its snapshot.
            int session = randomSession();
            begin(session);
            addStep(SQL, session, writes.insert(table, 3));
        }
        if (dice.chance(65)) {
            holdDuring(dice.among(COPYING), () -> addStep(RESYNC, names));
        } else {
            addStep(dice.chance(70) ? RESYNC : REPAIR, names);
            addTransactions();
        }
    }

    /** Adds transactions that write a table, are open when its copy takes its snapshot, and commit afterwards. */
    private void spanCopySnapshot() {
        TableModel table = dice.among(schemas.tables);
        check();
        for (int session = dice.between(1, 3); session > 0; session--) {
            begin(session);
            addStep(SQL, session, writes.insert(table, 2));
        }
        holdDuring(FaultPoint.ROWS_LOADED, () -> addStep(RESYNC, table.name, "debits"));
    }

    private void addOrRemove() {
        if (absent.isEmpty() || dice.chance(20)) {
            List<String> removable = new ArrayList<>(List.of("debits", "credits"));
            schemas.tables.stream()
                    .filter(TableModel::isRemovable)
                    .forEach(table -> removable.addAll(List.of(table.name, table.name, table.name)));
            absent.add(dice.among(removable));
            addStep(REMOVE, absent.get(absent.size() - 1));
            addTransactions();
        }
        if (dice.chance(75)) {
            String name = absent.remove(dice.between(0, absent.size() - 1));
            if (dice.chance(50)) {
                endAll();
                holdDuring(dice.among(ADDING), () -> addStep(ADD, name));
            } else {
                addStep(ADD, name);
            }
        }
    }

    private void backlog() {
        boolean pauses = dice.chance(35);
        if (dice.chance(50)) {
            check();
        }
        addStep(pauses ? PAUSE : KILL);
        for (int count = dice.between(1, 3); count > 0; count--) {
            addTransactions();
            if (dice.chance(usesParallelApply ? 80 : 30)) {
                addStep(SQL, 0, writes.large(dice.among(schemas.tables)));
            }
            if (dice.chance(35)) {
                // Skips to the next segment of WAL, and so makes the backlog look long enough to be read in slices.
                addStep(SQL, 0, "SELECT pg_switch_wal()");
            }
        }
        Runnable resume = pauses ? () -> addStep(RESUME) : this::start;
        if (dice.chance(40)) {
            holdDuring(usesParallelApply ? FaultPoint.SHARE_WRITTEN : FaultPoint.BATCH_COMMITTED, resume);
        } else {
            resume.run();
        }
    }

    private void fault() {
        if (dice.chance(50)) {
            addStep(SLEEP, dice.between(1, 400));
        }
        switch (dice.between(0, 11)) {
            case 0, 1, 10 -> addStep(CUT, randomSide());
            case 2, 3, 11 -> addStep(TERMINATE, randomSide(), dice.oneOf("all", String.valueOf(dice.between(0, 9))));
            case 4, 5 -> addStep(CRASH, "target");
            case 6 -> addStep(CRASH, "source");
            case 7 -> addStep(RESTART, randomSide());
            default -> {
                addStep(KILL);
                start();
            }
        }
    }

    private void addTransactions() {
        for (int count = dice.between(2, 9); count > 0; count--) {
            int roll = dice.between(0, 19);
            if (roll == 0) {
                migrate();
            } else if (roll < 6) {
                write(0);
            } else {
                advance(randomSession());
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
            addStep(SQL, session, "SAVEPOINT s");
            write(session);
            addStep(SQL, session, dice.oneOf("ROLLBACK TO s", "ROLLBACK TO s", "RELEASE s"));
        }
        write(session);
        if (dice.chance(8)) {
            addStep(PREPARE, session);
            prepared.add(session);
        } else if (dice.chance(55)) {
            end(session);
        }
    }

    private void write(int session) {
        TableModel table = dice.among(schemas.tables);
        anyPartitions |= schemas.tables.stream().anyMatch(each -> !each.hasNoChildren());
        int roll = dice.between(0, 39);
        if (roll == 0) {
            endAllBut(session);
            addStep(SQL, session, writes.truncate(table, !anyPartitions));
        } else {
            addStep(SQL, session, roll < 4 ? writes.large(table) : writes.any(table));
        }
    }

    private void migrate() {
        int session = dice.chance(50) ? 0 : randomSession();
        // DDL that may be refused or rolled back is of the kind on which no later statement depends.
        boolean risky = dice.chance(15);
        if (!risky) {
            endAll();
        }
        if (session != 0) {
            begin(session);
            addStep(SQL, session, writes.any(dice.among(schemas.tables)));
        }
        for (int count = dice.between(1, 3); count > 0; count--) {
            String statements = risky ? migrations.other(dice.among(schemas.tables)) : migrations.any();
            anyPartitions |= schemas.tables.stream().anyMatch(each -> !each.hasNoChildren());
            addStep(DDL, session, statements);
            addStep(SQL, session, writes.any(dice.among(schemas.tables)));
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
            addStep(BEGIN, session);
        }
    }

    private void end(int session) {
        end(session, dice.chance(88) ? COMMIT : ROLLBACK);
    }

    private void end(int session, Step.Verb how) {
        addStep(how, session);
        open.remove(session);
        prepared.remove(session);
    }

    private void endAll() {
        endAllBut(0);
    }

    private void endAllBut(int session) {
        open.stream().filter(other -> other != session).toList().forEach(this::end);
    }

    private int randomSession() {
        return dice.between(1, 3);
    }

    private String randomSide() {
        return dice.oneOf("source", "target");
    }

    private void addStep(Step.Verb verb, Object... words) {
        steps.add(verb.with(words));
    }

    private static List<FaultPoint> pointsFrom(FaultPoint first, FaultPoint last) {
        return List.copyOf(EnumSet.range(first, last));
    }
}

package org.pgtandem.generator;

import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** One line of a script. Any steps may be left out, and what remains can still be played. */
record Step(Verb verb, String argument) {
    /** What a step does. docs/internals/testing.md describes each. */
    enum Verb {
        SQL(Kind.WRITE),
        DDL(Kind.WRITE),
        BEGIN(Kind.WRITE),
        PREPARE(Kind.WRITE),
        COMMIT(Kind.WRITE),
        ROLLBACK(Kind.WRITE),
        TELLER(Kind.WRITE),
        ADD(Kind.COMMAND),
        REMOVE(Kind.COMMAND),
        RESYNC(Kind.COMMAND),
        PAUSE(Kind.COMMAND),
        RESUME(Kind.COMMAND),
        VERIFY(Kind.COMMAND),
        REPAIR(Kind.COMMAND),
        CUT(Kind.FAULT),
        STALL(Kind.FAULT),
        TERMINATE(Kind.FAULT),
        CRASH(Kind.FAULT),
        RESTART(Kind.FAULT),
        KILL(Kind.FAULT),
        SET(Kind.CONTROL),
        START(Kind.CONTROL),
        HOLD(Kind.CONTROL),
        REACH(Kind.CONTROL),
        RELEASE(Kind.CONTROL),
        SLEEP(Kind.CONTROL),
        CHECK(Kind.CONTROL);

        final Kind kind;

        Verb(Kind kind) {
            this.kind = kind;
        }

        Step with(Object... words) {
            return new Step(this, Stream.of(words).map(String::valueOf).collect(Collectors.joining(" ")));
        }

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    /** The category of a step, which decides what executes it. */
    enum Kind {
        WRITE,
        COMMAND,
        FAULT,
        CONTROL
    }

    static Step parse(String line) {
        Step words = new Step(Verb.SQL, line.strip());
        return new Step(Verb.valueOf(words.first().toUpperCase(Locale.ROOT)), words.rest());
    }

    String first() {
        return argument.split(" ", 2)[0];
    }

    String rest() {
        return argument.substring(first().length()).strip();
    }

    List<String> words() {
        return List.of(argument.split(" ", -1));
    }

    @Override
    public String toString() {
        return (verb + " " + argument).strip();
    }
}

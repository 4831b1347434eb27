package org.pgtandem;

import java.io.UncheckedIOException;
import java.util.concurrent.CancellationException;
import java.util.function.Function;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.runtime.Scope;
import org.pgtandem.model.PgtandemException;

/** Helpers that the library's entry points share. */
final class Calls {
    private static final int LONGEST_NAME = 200;

    private Calls() {}

    static String requireValidName(String name) {
        if (name.isBlank() || name.length() > LONGEST_NAME || name.chars().anyMatch(Character::isISOControl)) {
            throw PgtandemException.refused(
                    "invalid name", null, "Use 1 to " + LONGEST_NAME + " printable characters.");
        }
        return name;
    }

    /**
     * Runs a command in a new scope, which closes the command's connections afterwards. Database and I/O failures,
     * cancellation and a full heap are thrown as {@link PgtandemException}.
     */
    static <T> T perform(String action, Function<Scope, T> command) {
        try (Scope scope = new Scope()) {
            return command.apply(scope);
        } catch (DatabaseException | UncheckedIOException | CancellationException | OutOfMemoryError failure) {
            throw Failures.wrap(action, failure);
        }
    }
}

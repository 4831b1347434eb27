package org.pgtandem.internal.target.globals;

import java.util.Optional;
import java.util.function.Consumer;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * One thing in which the target differs, and what would put it right.
 *
 * @param subject what differs, as in "the comment of role app"; it names the correction, and holds no secret
 * @param values both sides' values as a sentence, or empty; it holds no secret either
 * @param hint what a person can do instead
 * @param work runs inside a transaction
 */
record Correction(String subject, String values, String hint, Consumer<PgConnection> work) {
    Correction(String subject, String hint, Consumer<PgConnection> work) {
        this(subject, "", hint, work);
    }

    static Correction of(String subject, String script) {
        return new Correction(
                subject, "On the target, have an administrator run: " + script + ";", target -> target.execute(script));
    }

    Correction withValues(String onSource, String onTarget) {
        return new Correction(
                subject, "The source has " + onSource + ", and the target keeps " + onTarget + ".", hint, work);
    }

    Correction withHint(String other) {
        return new Correction(subject, values, other, work);
    }

    /** One that is only reported. */
    Correction withheld(String reason) {
        Problem problem = failure(reason);
        return new Correction(subject, values, hint, target -> {
            throw PgtandemException.blocked(problem);
        });
    }

    /** This one, which is only reported if there is a reason. */
    Correction unless(Optional<String> reason) {
        return reason.map(this::withheld).orElse(this);
    }

    Problem failure(String reason) {
        return Problem.of("could not carry " + subject + " to the target", (values + " " + reason).strip(), hint);
    }
}

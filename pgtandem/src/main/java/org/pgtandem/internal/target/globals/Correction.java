package org.pgtandem.internal.target.globals;

import java.util.Optional;
import java.util.function.Consumer;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * One difference in the target's globals, and the work that removes it.
 *
 * @param subject what differs, such as "the comment of role app". It identifies the correction, and contains no secret
 * @param values a sentence with both sides' values, or empty. It contains no secret either
 * @param hint what the user can do if the correction is not made
 * @param work makes the correction, inside a transaction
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

    /** Returns a copy that changes nothing, and is reported as failed with the given reason. */
    Correction reportOnly(String reason) {
        Problem problem = failure(reason);
        return new Correction(subject, values, hint, target -> {
            throw PgtandemException.blocked(problem);
        });
    }

    /** Returns this correction, or, if there is a reason against it, a copy that is only reported. */
    Correction unless(Optional<String> reason) {
        return reason.map(this::reportOnly).orElse(this);
    }

    Problem failure(String reason) {
        return Problem.of("could not copy " + subject + " to the target", (values + " " + reason).strip(), hint);
    }
}

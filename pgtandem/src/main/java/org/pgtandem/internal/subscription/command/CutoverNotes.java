package org.pgtandem.internal.subscription.command;

import java.util.Optional;
import org.pgtandem.internal.fence.Fence;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.target.store.CutoverStore;

/** Builds the warning that {@code status} shows for an unfinished cutover. */
final class CutoverNotes {
    private static final String FINISH = "the same `pgtandem cutover` command, with its hooks and options, finishes it";

    private CutoverNotes() {}

    static Optional<String> warningFor(PgConnection connection, String name) {
        if (new CutoverStore(connection, name)
                .find()
                .filter(entry -> !entry.finished())
                .isPresent()) {
            return Optional.of("a cutover is decided but unfinished; " + FINISH);
        }
        return new Fence(connection)
                .claimsNamed(name).stream()
                        .filter(claim -> claim.side() == Side.TARGET)
                        .findFirst()
                        .map(claim -> "a cutover is under way, or was cut short"
                                + (claim.stage() == FenceClaim.Stage.RAISED ? " with the source fenced" : "")
                                + "; " + FINISH + ", and `pgtandem cutover --abort` undoes it");
    }
}

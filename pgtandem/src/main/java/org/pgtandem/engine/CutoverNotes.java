package org.pgtandem.engine;

import java.util.Optional;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Side;
import org.pgtandem.fence.Fence;
import org.pgtandem.fence.Holder;
import org.pgtandem.state.CutoverStore;

/** What {@code status} says of a cutover that is not over. */
final class CutoverNotes {
    private static final String FINISH = "`pgtandem cutover --yes` finishes it (with --failback if it had that)";

    private CutoverNotes() {}

    static Optional<String> on(Database database, String name) {
        if (new CutoverStore(database, name)
                .find()
                .filter(entry -> !entry.finished())
                .isPresent()) {
            return Optional.of("a cutover is decided but unfinished; " + FINISH);
        }
        return new Fence(database)
                .holdersNamed(name).stream()
                        .filter(holder -> holder.side() == Side.TARGET)
                        .findFirst()
                        .map(holder -> "a cutover is under way, or was cut short"
                                + (holder.stage() == Holder.Stage.RAISED ? " with the source fenced" : "")
                                + "; " + FINISH + ", and `pgtandem cutover --abort` undoes it");
    }
}

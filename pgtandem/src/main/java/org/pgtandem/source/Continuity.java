package org.pgtandem.source;

import java.util.Locale;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.pgtandem.catalog.Lsn;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Sql;
import org.pgtandem.model.Problem;
import org.pgtandem.state.StoredSubscription;

/** Whether the stream can still be trusted, and can be read without harming the source. */
public final class Continuity {
    /** Splits the list of standbys into its names. */
    private static final Pattern STANDBY = Pattern.compile("\"((?:[^\"]|\"\")*)\"|([^\\s,()\"]+)");

    private Continuity() {}

    /** @param position reads the target's position; it is called after the slot was read, since both only grow */
    public static Optional<Problem> problem(Database source, StoredSubscription subscription, Supplier<Lsn> position) {
        Slot slot = new Slot(source, subscription);
        Optional<Slot.State> state = slot.state();
        return slot.problem(state, position.get())
                .or(() -> new Publication(source, subscription).problem(subscription.publicationVersion()))
                .or(() -> synchronousStandby(source));
    }

    /** The application's commits would wait for us, and count as safe on a standby that is none. */
    public static Optional<Problem> synchronousStandby(Database source) {
        String setting = source.text("SELECT current_setting('synchronous_standby_names')");
        boolean namesUs = STANDBY.matcher(setting)
                .results()
                .map(name -> name.group(name.group(1) == null ? 2 : 1))
                .anyMatch(name ->
                        name.equals("*") || name.toLowerCase(Locale.ROOT).startsWith("pgtandem"));
        return namesUs
                ? Optional.of(Problem.of(
                        "synchronous_standby_names on the source would make pgtandem a synchronous standby",
                        "It is " + Sql.literal(setting) + ", so the application's commits could wait for us.",
                        "List the real standbys by name in that setting, and reload the source."))
                : Optional.empty();
    }
}

package org.pgtandem.internal.target.ddl;

import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.ddl.DdlCommand;

/**
 * Keeps replayed DDL from storing a wrong amount of money. A target that lacks the session's {@code lc_monetary} locale
 * parses the statement under C, where {@code '1500'} is stored as a hundred times as many units as under ja_JP.
 */
final class MoneyLiterals {
    private static final String SETTING = "lc_monetary";

    /**
     * Selects the bytes of each constant of type money or money[] in a stored expression. Zero is omitted, because it
     * is the same in every locale.
     */
    private static final String CONSTANTS = """
            SELECT DISTINCT found[1] FROM (
                SELECT adbin::text FROM pg_attrdef
                UNION ALL SELECT conbin::text FROM pg_constraint
                UNION ALL SELECT relpartbound::text FROM pg_class WHERE relispartition
                UNION ALL SELECT concat(indexprs, indpred) FROM pg_index
                UNION ALL SELECT concat(polqual, polwithcheck) FROM pg_policy
                UNION ALL SELECT concat(ev_qual, ev_action) FROM pg_rewrite WHERE oid >= 16384
                UNION ALL SELECT tgqual::text FROM pg_trigger
                UNION ALL SELECT typdefaultbin::text FROM pg_type
                UNION ALL SELECT p::text FROM pg_proc p WHERE oid >= 16384) expressions (tree),
                regexp_matches(tree, ':consttype 79[01] [^}]*:constvalue \\d+ ([^}]*)', 'g') found
            WHERE strpos(tree, ':consttype 79') > 0 AND found[1] ~ '[1-9]'
            """;

    private final PgConnection target;
    private final Supplier<PgConnection> source;
    private final DdlCommand command;
    private final String locale;

    MoneyLiterals(PgConnection target, Supplier<PgConnection> source, DdlCommand command) {
        this.target = target;
        this.source = source;
        this.command = command;
        this.locale = command.sessionContext().settings().getOrDefault(SETTING, "C");
    }

    /**
     * Runs the statement in the open transaction, and blocks if it has stored an amount that the target may have parsed
     * wrongly.
     */
    void guard(Runnable statement) {
        if (targetHasLocale() || queryBooleanUnderLocale(source.get(), "SELECT 1.5::money::text ~ '1[.]50(?![0-9])'")) {
            statement.run();
            return;
        }
        Set<String> before = Set.copyOf(target.queryStrings(CONSTANTS));
        statement.run();
        if (!before.containsAll(target.queryStrings(CONSTANTS))) {
            throw command.blocked(
                    "cannot replay " + command.tag() + ", whose amounts of money the target would misread",
                    "It ran under lc_monetary = " + Sql.literal(locale) + ", which the target lacks.",
                    "Install that locale on the target's machine; it is then retried. Or make the change by hand");
        }
    }

    private boolean targetHasLocale() {
        return locale.equals("C")
                || locale.equals(target.sourceSettings().acceptedBy(target).get(SETTING))
                || queryBooleanUnderLocale(target, "SELECT true");
    }

    /**
     * Whether a boolean query returns true under the session's {@code lc_monetary}. Also false if the server lacks the
     * locale, or cannot encode its currency symbol.
     */
    private boolean queryBooleanUnderLocale(PgConnection connection, String query) {
        AtomicBoolean result = new AtomicBoolean();
        try {
            connection.runAndRollBack(() -> {
                connection.execute("SET LOCAL lock_timeout = 0; " + Sql.setConfig(Map.of(SETTING, locale), true));
                result.set(connection.queryBoolean(query));
            });
        } catch (DatabaseException failure) {
            if (!failure.hasState("22")) {
                throw failure;
            }
        }
        return result.get();
    }
}

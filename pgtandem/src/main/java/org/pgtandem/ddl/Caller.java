package org.pgtandem.ddl;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.pgtandem.connect.AsRole;
import org.pgtandem.connect.Database;
import org.pgtandem.schema.Roles;
import org.pgtandem.state.Settings;

/** Runs a command's SQL on the target as the role that ran it on the source, and under that session's settings. */
final class Caller {
    private final Database target;
    private final Supplier<Database> source;
    private final Settings settings;
    private final Circumstances circumstances;

    Caller(Database target, Supplier<Database> source, Settings settings, Circumstances circumstances) {
        this.target = target;
        this.source = source;
        this.settings = settings;
        this.circumstances = circumstances;
    }

    /** Roles fire no trigger, so they are made when a statement first names them. */
    void createRolesFor(SqlText script) {
        Set<String> named = new HashSet<>(RoleNames.in(script));
        if (!settings.noOwner()) {
            named.add(circumstances.role());
        }
        List<String> missing = target.texts(
                "SELECT name FROM unnest(?::name[]) name WHERE name !~ '^pg_' AND NOT EXISTS (SELECT FROM pg_roles WHERE rolname = name)",
                named);
        if (!missing.isEmpty()) {
            new Roles(source.get(), target, settings).createNamed(missing);
        }
    }

    /** @param recoverable whether the transaction must stay usable if it fails */
    void run(String script, boolean recoverable) {
        run(script, circumstances.settings(), recoverable);
    }

    /** For SQL with values that were written as our own sessions write them. */
    void runUnderOurSettings(String script) {
        run(script, Map.of(), false);
    }

    private void run(String script, Map<String, String> sessionSettings, boolean recoverable) {
        AsRole role = new AsRole(target, role());
        Runnable work = () -> role.execute(script, sessionSettings, circumstances.searchPath());
        if (recoverable) {
            target.inSavepoint(work);
        } else {
            work.run();
        }
    }

    /** We stand in where we own everything, and for a superuser whom we cannot become. */
    private String role() {
        String right = target.major() >= 16 ? "SET" : "MEMBER";
        return settings.noOwner()
                ? target.text("SELECT current_user")
                : target.text(
                        "SELECT CASE WHEN rolsuper AND NOT pg_has_role(oid, ?) THEN current_user ELSE rolname END FROM pg_roles WHERE rolname = ?::name",
                        right,
                        circumstances.role());
    }
}

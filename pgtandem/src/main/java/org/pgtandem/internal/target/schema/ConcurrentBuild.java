package org.pgtandem.internal.target.schema;

import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;
import org.pgtandem.internal.pg.AcceptedSettings;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.ExpressionSettings;
import org.pgtandem.internal.pg.storage.UserEventTriggers;

/**
 * Runs CREATE INDEX CONCURRENTLY under the rules of {@link StepExecution}, with the same retries. The statement must be
 * a query of its own, outside any transaction or function, so some indexes cannot be built this way.
 */
public final class ConcurrentBuild {
    private final PgConnection target;
    private final String definition;
    private boolean withPath;
    private OptionalLong kilobytes = OptionalLong.empty();

    /** @param definition a CREATE INDEX statement, as the server prints it */
    public ConcurrentBuild(PgConnection target, String definition) {
        this.target = target;
        this.definition = definition;
    }

    /**
     * Returns the next try, which is run on the same connection. There is none if the index can be built only in a
     * transaction: as another role, with a replicated event trigger disabled, or under settings that may not outlast a
     * query.
     */
    public Optional<Runnable> nextTry() {
        if (UserEventTriggers.anyReplicatedFires(target)) {
            return Optional.empty();
        }
        return new StepExecution(target, "INDEX", definition)
                .settingsIfRunAsOurRole(withPath)
                .flatMap(this::forSession)
                .map(settings -> () -> run(settings));
    }

    /** Adapts the next try to a failure. Returns false if it would fail in the same way. */
    public boolean tryAdaptTo(DatabaseException failure) {
        if (failure.mayLackSearchPath() && !withPath) {
            withPath = true;
            return true;
        }
        kilobytes = MaintenanceMemory.after(failure, target, kilobytes);
        return kilobytes.isPresent();
    }

    /**
     * Returns the settings for the session. The driver needs ISO dates, and our statement needs standard strings. Other
     * values of those two can matter only to code that is not built in.
     */
    private Optional<Map<String, String>> forSession(ExpressionSettings settings) {
        Map<String, String> values = new TreeMap<>(settings.values());
        boolean hasOtherStrings = "off".equals(values.remove("standard_conforming_strings"));
        boolean namesOnlyItsTable = StepScript.of(definition).names().size() == 1;
        if ((hasOtherStrings || settings.hasNonIsoDateStyle()) && !namesOnlyItsTable) {
            return Optional.empty();
        }
        values.computeIfPresent("datestyle", (name, style) -> AcceptedSettings.withIsoOutput(style));
        values.put("default_tablespace", "");
        kilobytes.ifPresent(amount -> values.put(MaintenanceMemory.SETTING, String.valueOf(amount)));
        return Optional.of(values);
    }

    /** The clean-up after users' code also restores our settings. No rollback follows a failure, so that runs it too. */
    private void run(Map<String, String> settings) {
        Optional<DatabaseException> failure = target.runUserCode(() -> {
            try {
                target.execute(Sql.setConfig(settings, false));
                target.execute(definition.replaceFirst("INDEX ", "INDEX CONCURRENTLY "));
                return Optional.empty();
            } catch (DatabaseException thrown) {
                if (thrown.isConnectionLost()) {
                    throw thrown;
                }
                return Optional.of(thrown);
            }
        });
        if (failure.isPresent()) {
            throw failure.get();
        }
    }
}

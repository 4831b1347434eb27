package org.pgtandem.internal.target.ddl;

import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.parser.SqlText;
import org.pgtandem.internal.source.ddl.DdlCommand;

/**
 * Makes a script have the same effect on the target as its command had on a source of another major version.
 * Adjustments that depend on the target's catalog are kept out of the translated text, because subscriptions that share
 * a command must agree on that text.
 */
final class CrossVersionReplay {
    private final PgConnection target;
    private final Supplier<PgConnection> source;
    private final String id;
    private final DdlCommand command;
    private final DdlScope scope;
    private final Dialect dialect;

    CrossVersionReplay(
            PgConnection target,
            Supplier<PgConnection> source,
            String id,
            DdlCommand command,
            DdlScope scope,
            Dialect dialect) {
        this.target = target;
        this.source = source;
        this.id = id;
        this.command = command;
        this.scope = scope;
        this.dialect = dialect;
    }

    /** Translates the script for the target's version. Empty if no part of it applies to that version. */
    Optional<SqlText> translate(SqlText script) {
        if (dialect.isSameVersion()) {
            return Optional.of(script);
        }
        dialect.obstacle(script).ifPresent(cause -> {
            throw command.blocked("cannot replay " + command.tag() + " on an older version", cause);
        });
        return new TableActions(command, dialect)
                .translate(script)
                .map(translated -> NotNullClauses.translate(translated, dialect, Set.of()))
                .map(dialect::translate);
    }

    /**
     * Runs a translated script, with the adjustments that depend on the catalogs.
     *
     * @param recoverable whether the transaction must stay usable if the script fails
     */
    void run(SqlText script, boolean recoverable, Consumer<SqlText> replay) {
        if (dialect.isSameVersion()) {
            replay.accept(script);
        } else if (recoverable) {
            target.inSavepoint(() -> runAdjusted(script, replay));
        } else {
            runAdjusted(script, replay);
        }
    }

    private void runAdjusted(SqlText script, Consumer<SqlText> replay) {
        NotNullConstraints notNull = new NotNullConstraints(target, id, command, scope, dialect);
        DetachedForeignKeys foreignKeys = new DetachedForeignKeys(target, command, scope, script);
        notNull.renameConflicting(script);
        replay.accept(new FunctionCalls(target, source, command, dialect).qualify(notNull.translateDomainDrop(script)));
        notNull.syncWithSource(script);
        foreignKeys.syncWithSource();
    }
}

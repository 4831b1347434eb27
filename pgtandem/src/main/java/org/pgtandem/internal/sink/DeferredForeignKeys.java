package org.pgtandem.internal.sink;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.target.ddl.ForeignKeyValidation;
import org.pgtandem.internal.util.JsonObject;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tracks foreign keys that cannot be validated yet, because the rows of one of their tables are still to arrive. They
 * stay NOT VALID until a snapshot has delivered those rows. The table pgtandem.sink_keys records each by name and by
 * OID, because a rename changes the name and a change of column type changes the OID.
 */
final class DeferredForeignKeys {
    static final String VIOLATION = "23503";

    private static final Logger LOG = LoggerFactory.getLogger(DeferredForeignKeys.class);

    private static final String UNVALIDATED = """
            SELECT oid FROM pg_constraint
            WHERE contype = 'f' AND NOT convalidated AND conparentid = 0 AND ? IN ('', conname::text)
              AND conrelid IN (SELECT to_regclass(unnest(?::text[])))
            """;

    private static final String REMEMBER = """
            INSERT INTO pgtandem.sink_keys SELECT ?, conrelid, conname, oid FROM pg_constraint WHERE oid = ANY (?::oid[])
            ON CONFLICT DO NOTHING
            """;

    private static final String SUSPEND = """
            WITH found AS (
              SELECT k.oid, conrelid::regclass, conname, relowner FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
              WHERE contype = 'f' AND convalidated AND conparentid = 0
                AND confrelid IN (SELECT to_regclass(unnest(?::text[])))),
            remembered AS (INSERT INTO pgtandem.sink_keys SELECT ?, conrelid, conname, oid FROM found ON CONFLICT DO NOTHING)
            SELECT pg_get_userbyid(relowner),
                   format('ALTER TABLE %1$s DROP CONSTRAINT %2$I, ADD CONSTRAINT %2$I %3$s NOT VALID; COMMENT ON CONSTRAINT %2$I ON %1$s IS %4$L',
                          conrelid, conname, pg_get_constraintdef(oid), obj_description(oid, 'pg_constraint'))
            FROM found
            """;

    private static final String STILL_UNVALIDATED = """
            WITH earlier AS (DELETE FROM pgtandem.sink_keys WHERE topic = ? RETURNING *)
            SELECT k.oid FROM earlier JOIN pg_constraint k ON conrelid = relation AND (k.oid = key_oid OR conname = name)
            WHERE contype = 'f' AND NOT convalidated
            """;

    private static final String VALIDATIONS = """
            SELECT pg_get_userbyid(relowner), format('ALTER TABLE %s VALIDATE CONSTRAINT %I', relation, name)
            FROM pgtandem.sink_keys JOIN pg_class c ON c.oid = relation WHERE topic = ?
            """;

    private final PgConnection target;
    private final String topic;

    DeferredForeignKeys(PgConnection target, String topic) {
        this.target = target;
        this.topic = topic;
    }

    /**
     * Runs an ALTER TABLE without validating the foreign keys that it adds, or those that reference a superseded table.
     * Records them for later validation.
     */
    void runDeferringValidation(ForeignKeyValidation statement, JsonObject ddl, Consumer<String> run) {
        List<String> tables = ddl.textArray("relations");
        Optional<String> validated = statement.soleValidatedConstraint();
        if (validated.isPresent()) {
            defer(tables, validated.get());
            return;
        }
        deferKeysTo(ddl.textArray("superseded"));
        Set<Long> earlier = Set.copyOf(target.queryLongs(UNVALIDATED, "", tables));
        run.accept(statement.withForeignKeysNotValid());
        remember(target.queryLongs(UNVALIDATED, "", tables).stream()
                .filter(foreignKey -> !earlier.contains(foreignKey))
                .toList());
    }

    /** Makes the foreign keys that reference some tables NOT VALID, and records them for later validation. */
    void deferKeysTo(List<String> tables) {
        target.query(SUSPEND, OwnerStatement::new, tables, topic).forEach(suspension -> suspension.run(target));
        updateAfterDdl();
    }

    /** Records a foreign key of some tables for later validation, if it is NOT VALID. */
    void defer(List<String> tables, String name) {
        remember(target.queryLongs(UNVALIDATED, name, tables));
    }

    /**
     * Updates the recorded names and OIDs, and forgets foreign keys that were dropped or validated. Call it after DDL.
     */
    void updateAfterDdl() {
        remember(target.queryLongs(STILL_UNVALIDATED, topic));
    }

    /**
     * Validates the deferred foreign keys after a snapshot. One that is still violated stays NOT VALID until the next
     * snapshot.
     */
    void validate() {
        for (OwnerStatement validation : target.query(VALIDATIONS, OwnerStatement::new, topic)) {
            try {
                target.inSavepoint(() -> validation.run(target));
            } catch (DatabaseException failure) {
                if (!failure.hasState(VIOLATION)) {
                    throw failure;
                }
                LOG.warn("a foreign key stays NOT VALID until the next snapshot: {}", failure.explanation());
            }
        }
        updateAfterDdl();
    }

    private void remember(List<Long> foreignKeys) {
        if (!foreignKeys.isEmpty()) {
            target.update(REMEMBER, topic, foreignKeys);
        }
    }
}

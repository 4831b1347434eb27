package org.pgtandem.internal.target.store;

import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;

/**
 * Answers questions about the other subscriptions that write to the same target. A table may be written by only one
 * subscription. A sequence may be set by several, but only if they all have the same source.
 */
public final class OtherSubscriptions {
    private static final String OTHERS = """
            WITH others AS (
                SELECT id AS subscription, name, concat(source_system, '/', source_database) = ? AS sibling
                FROM pgtandem.subscription WHERE id <> ? AND phase NOT IN ('CUT_OVER', 'DROPPING'))
            """;

    private static final String FROM_THEIR_TABLES =
            " FROM others JOIN pgtandem.tables USING (subscription) WHERE standing IN ('MEMBER', 'REPUBLISHING')";

    private static final String FROM_SEQUENCES_OF_OTHER_SOURCES = """
            FROM others JOIN pgtandem.relations USING (subscription)
                JOIN pg_class c ON c.oid = coalesce(target, to_regclass(first_name)) JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relkind = 'S' AND NOT sibling
            """;

    private static final String COLUMNS_OF_OTHER_SOURCES = OTHERS + """
            SELECT schema_name, table_name, name, concat_ws(' ', attrelid, attnum, atttypid, e.oid, enumlabel)
            FROM others JOIN pgtandem.tables USING (subscription)
                JOIN pg_namespace n ON nspname = schema_name::name JOIN pg_class c ON relnamespace = n.oid AND relname = table_name::name
                JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
                LEFT JOIN pg_enum e ON enumtypid IN (t.oid, typelem, typbasetype)
            WHERE NOT sibling AND standing IN ('MEMBER', 'REPUBLISHING')
            """;

    /** A table or sequence on the target, and the name of the other subscription that writes it. */
    public record Usage(TargetName relation, String subscription) {
        public Problem tableProblem() {
            return Problem.of(
                            "subscription " + Sql.literal(subscription) + " fills table " + relation + " on the target",
                            "A table can have only one subscription.",
                            "Leave it out of one of the two, with --exclude or `pgtandem remove`.")
                    .at(relation.toString(), null, null);
        }

        public Problem sequenceProblem() {
            return Problem.of(
                    "subscription " + Sql.literal(subscription) + " sets sequence " + relation
                            + " on the target, from another source",
                    "Each source would overwrite the other's value.",
                    "Rename this source's sequence, or leave it out with --exclude.");
        }

        private static Usage read(Row row) {
            return new Usage(new TargetName(row.text(1), row.text(2)), row.text(3));
        }
    }

    private final PgConnection target;
    private final String id;
    private final DatabaseIdentity source;

    public OtherSubscriptions(PgConnection target, StoredSubscription subscription) {
        this(target, subscription.id(), subscription.source());
    }

    private OtherSubscriptions(PgConnection target, String id, DatabaseIdentity source) {
        this.target = target;
        this.id = id;
        this.source = source;
    }

    /**
     * Returns an instance for a subscription that does not exist yet, or nothing if the target has no {@code pgtandem}
     * tables.
     */
    public static Optional<OtherSubscriptions> ofNew(PgConnection source, PgConnection target) {
        return OwnSchema.TARGET_FORMAT.exists(target)
                ? Optional.of(new OtherSubscriptions(target, "", DatabaseIdentity.of(source)))
                : Optional.empty();
    }

    public List<Usage> usagesOfTables(Collection<TargetName> names) {
        return findUsages(names, "SELECT schema_name, table_name, name" + FROM_THEIR_TABLES);
    }

    /** Returns those of the named sequences that a subscription from another source sets. */
    public List<Usage> usagesOfSequences(Collection<TargetName> names) {
        return findUsages(names, "SELECT nspname, relname, name " + FROM_SEQUENCES_OF_OTHER_SOURCES);
    }

    /** Returns the target's OIDs of all sequences that a subscription from another source sets. */
    public List<Long> sequencesOfOtherSources() {
        return target.queryLongs(OTHERS + "SELECT c.oid " + FROM_SEQUENCES_OF_OTHER_SOURCES, source.key(), id);
    }

    /** Takes a lock that stops other subscriptions from adding tables until the open transaction ends. */
    public void lock() {
        target.execute("SELECT pg_advisory_xact_lock(" + (((long) OwnSchema.LOCK_CLASS << 32) + 1) + ")");
    }

    /**
     * Blocks if another subscription writes one of these tables. Call it in the transaction that adds the tables to
     * this subscription.
     */
    public void requireNotWrittenByOthers(Collection<TargetName> names) {
        lock();
        usagesOfTables(names).stream().findFirst().ifPresent(usage -> {
            throw PgtandemException.blocked(usage.tableProblem());
        });
    }

    /**
     * Returns those of these source tables that another subscription from the same source replicates, under any target
     * name.
     */
    public List<Long> replicatedFromSameSource(Collection<Long> oids) {
        return target.queryLongs(
                OTHERS + "SELECT source_oid" + FROM_THEIR_TABLES + " AND sibling AND source_oid = ANY (?::oid[])",
                source.key(),
                id,
                oids);
    }

    public boolean exist() {
        return target.queryBoolean(OTHERS + "SELECT true FROM others", source.key(), id);
    }

    /**
     * Runs DDL, and checks its effect on the tables of subscriptions from other sources. Returns one such table that
     * has lost its name, a column or an enum label.
     */
    public Optional<Usage> runAndFindDamagedTable(Runnable work) {
        // A table that its own subscription alters at the same time can be reported by mistake. The next retry then
        // succeeds.
        Set<Map.Entry<Usage, String>> lost = columnsOfOtherSources();
        work.run();
        if (!lost.isEmpty()) {
            lost.removeAll(columnsOfOtherSources());
        }
        return lost.stream().map(Map.Entry::getKey).findFirst();
    }

    private Set<Map.Entry<Usage, String>> columnsOfOtherSources() {
        return new HashSet<>(target.query(
                COLUMNS_OF_OTHER_SOURCES, row -> Map.entry(Usage.read(row), row.text(4)), source.key(), id));
    }

    private List<Usage> findUsages(Collection<TargetName> names, String query) {
        Set<TargetName> wanted = Set.copyOf(names);
        return wanted.isEmpty()
                ? List.of()
                : target.query(OTHERS + query, Usage::read, source.key(), id).stream()
                        .filter(usage -> wanted.contains(usage.relation()))
                        .toList();
    }
}

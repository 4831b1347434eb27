package org.pgtandem.internal.target.sequence;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.pgtandem.internal.mapping.Mapping;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Relations;
import org.pgtandem.internal.pg.catalog.Sequences;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.DdlMode;
import org.pgtandem.internal.target.store.OtherSubscriptions;
import org.pgtandem.internal.target.store.RelationStore;
import org.pgtandem.internal.target.store.StoredSubscription;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.internal.target.store.SubscriptionState;
import org.pgtandem.internal.util.Lists;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Updates the stored list of replicated sequences from the source's catalog, for the changes that no replayed DDL
 * reports.
 */
public final class SequenceSetManager {
    private static final Logger LOG = LoggerFactory.getLogger(SequenceSetManager.class);

    /**
     * Generates the statements that create sequences. An identity column's sequence is created with its column, so it
     * is included only if the subscription replicates nothing but sequences.
     */
    private static final String DEFINITION = """
            SELECT format('CREATE SEQUENCE %s AS %s INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %s', seqrelid::regclass,
                seqtypid::regtype, seqincrement, seqmin, seqmax, seqstart, seqcache, CASE WHEN seqcycle THEN 'CYCLE' END),
                pg_get_userbyid(relowner), relnamespace::regnamespace::text, seqrelid::regclass::text, ARRAY(
                       SELECT format('GRANT %s ON SEQUENCE %s TO %s%s', privilege_type, seqrelid::regclass,
                                     CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
                       FROM aclexplode(relacl) WHERE grantee <> relowner)
            FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
            WHERE seqrelid = ANY (?::oid[]) AND (? OR NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'i'))
            """;

    private static final int CREATED_AT_ONCE = 200;

    private record Definition(String script, String owner, String schema, String name, List<String> grants) {}

    private final PgConnection source;
    private final PgConnection target;
    private final StoredSubscription subscription;
    private final Mapping mapping;
    private final SubscriptionSettings settings;
    private final RelationStore store;
    private final Relations relations;
    private final List<Relation> unlisted;
    private final Map<Long, TargetName> unwanted;

    /** The sequences that have been renamed on the source, each with the name that it still has on the target. */
    private final Map<Relation, TargetName> renamed = new HashMap<>();

    private final List<Relation> wanted;
    private final OtherSubscriptions otherSubscriptions;

    /** Compares the stored list with the sequences that should be replicated. */
    public SequenceSetManager(
            PgConnection source,
            PgConnection target,
            StoredSubscription subscription,
            Mapping mapping,
            Relations relations) {
        this.mapping = mapping;
        this.source = source;
        this.target = target;
        this.subscription = subscription;
        this.settings = subscription.settings();
        SubscriptionState state = subscription.state(target);
        this.store = state.relations();
        this.relations = relations;
        this.otherSubscriptions = new OtherSubscriptions(target, subscription);
        Map<Long, TargetName> listed = store.sequences();
        this.wanted = settings.onlySequences()
                ? Sequences.selectedBy(source, relations, settings.selection())
                : Sequences.replicatedWith(
                        source,
                        settings.selection()
                                .chooseExactly(relations, state.members().admittedWithParents()));
        this.unlisted = wanted.stream()
                .filter(sequence -> !listed.containsKey(sequence.oid()))
                .toList();
        this.unwanted = new HashMap<>(listed);
        for (Relation sequence : wanted) {
            TargetName name = unwanted.remove(sequence.oid());
            if (name != null && !name.equals(targetName(sequence))) {
                renamed.put(sequence, name);
            }
        }
    }

    /** Returns the sequences that should be replicated, but that are not in the list and that the target lacks. */
    public List<TableName> missingOnTarget() {
        Set<TargetName> present = onTarget();
        return unlisted.stream()
                .map(Relation::name)
                .filter(name -> !present.contains(mapping.targetName(name)))
                .toList();
    }

    /**
     * Returns the sequences that should be replicated and are not in the list yet, whether or not the target has them.
     */
    public List<Relation> unlisted() {
        return unlisted;
    }

    /**
     * Returns the sequences that are not replicated because a subscription from another source already sets the
     * target's sequence of that name.
     */
    public List<OtherSubscriptions.Usage> setByOtherSources() {
        return otherSubscriptions.usagesOfSequences(mapping.targetNames(unlisted));
    }

    public boolean differs() {
        return !unwanted.isEmpty() || !unlisted.isEmpty() || !renamed.isEmpty();
    }

    /** Returns the sequences whose increment or CYCLE option differs on the target. */
    public List<TableName> mismatched() {
        Map<TableName, String> sourceOptions = incrementAndCycle(source, TableName::new);
        Map<TargetName, String> targetOptions = incrementAndCycle(target, TargetName::new);
        return wanted.stream()
                .filter(sequence -> targetOptions.containsKey(targetName(sequence))
                        && !Objects.equals(targetOptions.get(targetName(sequence)), sourceOptions.get(sequence.name())))
                .map(Relation::name)
                .toList();
    }

    /** Whether {@link #update} can do anything about the difference. */
    public boolean hasWork() {
        return mayCreate()
                ? differs()
                : !unwanted.isEmpty() || !renamed.isEmpty() || missingOnTarget().size() < unlisted.size();
    }

    /** Brings the list up to date. Returns whether it has changed. */
    public boolean update() {

        store.forget(unwanted.keySet());
        Set<TargetName> names = Set.copyOf(mapping.targetNames(relations.all()));
        if (mayCreate()) {
            unwanted.forEach((oid, name) -> {
                // Drop a sequence that the source has dropped, and one that now belongs only to an unselected table,
                // which the initial copy would have excluded too.
                if (relations.find(oid).isEmpty()
                        ? !names.contains(name)
                        : settings.capturesDdl() && !isOwned(name) && !otherSubscriptions.exist()) {
                    drop(name);
                }
            });
            renamed.forEach(this::rename);
            Set<TargetName> present = onTarget();
            Lists.split(
                            unlisted.stream()
                                    .filter(sequence -> !present.contains(targetName(sequence)))
                                    .map(Relation::oid)
                                    .toList(),
                            CREATED_AT_ONCE)
                    .forEach(this::create);
        }
        Set<TargetName> present = onTarget();
        Map<Long, TargetName> found = Stream.concat(unlisted.stream(), renamed.keySet().stream())
                .filter(sequence -> present.contains(targetName(sequence)))
                .collect(Collectors.toMap(Relation::oid, this::targetName));
        target.inTransaction(() -> {
            target.execute("SET LOCAL lock_timeout = '500ms'");
            store.add(found);
            StaleDefinitions.updateDefinitions(source, target, subscription, found.keySet());
        });
        return !found.isEmpty() || !unwanted.isEmpty();
    }

    private boolean mayCreate() {
        return !settings.noSchema() && (settings.onlySequences() || settings.ddl() != DdlMode.OFF);
    }

    private TargetName targetName(Relation sequence) {
        return mapping.targetName(sequence.name());
    }

    private Set<TargetName> onTarget() {
        return unlisted.isEmpty() && renamed.isEmpty()
                ? Set.of()
                : incrementAndCycle(target, TargetName::new).keySet();
    }

    private static <N> Map<N, String> incrementAndCycle(PgConnection connection, BiFunction<String, String, N> name) {
        return connection
                .query(
                        "SELECT nspname, relname, concat(seqincrement, seqcycle) FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace",
                        row -> Map.entry(name.apply(row.text(1), row.text(2)), row.text(3)))
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    /**
     * Renames the target's sequence. If the new name is taken, the sequence that has that name is kept up to date
     * instead.
     */
    private void rename(Relation sequence, TargetName before) {
        TargetName after = targetName(sequence);
        TargetName moved = new TargetName(after.schema(), before.name());
        tryChange(
                "rename sequence " + before,
                () -> target.execute((moved.equals(before)
                                ? ""
                                : "ALTER SEQUENCE " + before.sql() + " SET SCHEMA " + Sql.identifier(after.schema())
                                        + ";")
                        + (moved.equals(after)
                                ? ""
                                : "ALTER SEQUENCE " + moved.sql() + " RENAME TO " + Sql.identifier(after.name()))));
    }

    /** Creates sequences on the target. One that cannot be created remains in {@link #missingOnTarget}. */
    private void create(List<Long> oids) {
        List<Definition> definitions = source.query(
                DEFINITION,
                row -> new Definition(row.text(1), row.text(2), row.text(3), row.text(4), row.textArray(5)),
                oids,
                settings.onlySequences());
        tryChange("create sequences", () -> {
            definitions.stream()
                    .map(Definition::schema)
                    .distinct()
                    .filter(schema -> target.queryBoolean("SELECT to_regnamespace(?) IS NULL", schema))
                    .forEach(schema -> target.tryInSavepoint("CREATE SCHEMA " + schema, "42"));
            for (Definition sequence : definitions) {
                if (target.tryInSavepoint(sequence.script(), "42", DatabaseException.UNDEFINED_SCHEMA)) {
                    copyPrivilegesAndOwner(sequence);
                }
            }
        });
    }

    /** Gives a new sequence the source's privileges and owner. Roles that the target lacks are skipped. */
    private void copyPrivilegesAndOwner(Definition sequence) {
        if (!settings.noPrivileges()) {
            sequence.grants().forEach(grant -> target.tryInSavepoint(grant, "42"));
        }
        if (!settings.noOwner()) {
            target.tryInSavepoint(
                    "ALTER SEQUENCE " + sequence.name() + " OWNER TO " + Sql.identifier(sequence.owner()), "42");
        }
    }

    private boolean isOwned(TargetName name) {
        return target.queryBoolean(
                "SELECT true FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = to_regclass(?) AND deptype IN ('a', 'i')",
                name.sql());
    }

    /** Drops the target's sequence, unless a column there still uses it. */
    private void drop(TargetName name) {
        tryChange(
                "drop sequence " + name, () -> target.tryInSavepoint("DROP SEQUENCE IF EXISTS " + name.sql(), "2BP01"));
    }

    private void tryChange(String action, Runnable work) {
        try {
            target.inTransaction(() -> {
                target.execute("SET LOCAL lock_timeout = '200ms'");
                work.run();
            });
        } catch (DatabaseException failure) {
            if (failure.isConnectionLostOrCancelled()) {
                throw failure;
            }
            LOG.debug("could not {} on the target", action, failure);
        }
    }
}

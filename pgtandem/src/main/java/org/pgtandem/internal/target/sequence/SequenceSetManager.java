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

/** Keeps the list of followed sequences in step with the source's catalog, where no DDL says what has changed. */
public final class SequenceSetManager {
    private static final Logger LOG = LoggerFactory.getLogger(SequenceSetManager.class);

    /** An identity column's sequence comes with its column. */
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

    /** Those that have another name on the source now, with the target's. */
    private final Map<Relation, TargetName> renamed = new HashMap<>();

    private final List<Relation> wanted;
    private final OtherSubscriptions otherSubscriptions;

    /** Compares the list with the sequences that should be followed. */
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
                : Sequences.belongingTo(
                        source,
                        settings.selection().exactly(relations, state.members().admittedWithParents()));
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

    /** The sequences that the target lacks, and that we do not create. */
    public List<TableName> lacking() {
        Set<TargetName> present = onTarget();
        return unlisted.stream()
                .map(Relation::name)
                .filter(name -> !present.contains(mapping.targetName(name)))
                .toList();
    }

    /** Those that should be followed and are not yet, whether the target has them or not. */
    public List<Relation> unlisted() {
        return unlisted;
    }

    /** Those that are not followed because a subscription from another source sets the target's of that name. */
    public List<OtherSubscriptions.Claim> contested() {
        return otherSubscriptions.claimsOnSequences(mapping.targetNames(unlisted));
    }

    public boolean differs() {
        return !unwanted.isEmpty() || !unlisted.isEmpty() || !renamed.isEmpty();
    }

    /** The sequences that count in other steps on the target, or only cycle on one side. */
    public List<TableName> mismatched() {
        Map<TableName, String> own = steps(source, TableName::new);
        Map<TargetName, String> others = steps(target, TargetName::new);
        return wanted.stream()
                .filter(sequence -> others.containsKey(targetName(sequence))
                        && !Objects.equals(others.get(targetName(sequence)), own.get(sequence.name())))
                .map(Relation::name)
                .toList();
    }

    /** Whether {@link #update} can do anything about the difference. */
    public boolean hasWork() {
        return mayCreate()
                ? differs()
                : !unwanted.isEmpty() || !renamed.isEmpty() || lacking().size() < unlisted.size();
    }

    /** Brings the list up to date. Returns whether it has changed. */
    public boolean update() {

        store.forget(unwanted.keySet());
        Set<TargetName> names = Set.copyOf(mapping.targetNames(relations.all()));
        if (mayCreate()) {
            unwanted.forEach((oid, name) -> {
                // One that has passed to an unselected table is left out, as it would have been from the first copy.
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
                : steps(target, TargetName::new).keySet();
    }

    private static <N> Map<N, String> steps(PgConnection connection, BiFunction<String, String, N> name) {
        return connection
                .query(
                        "SELECT nspname, relname, concat(seqincrement, seqcycle) FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace",
                        row -> Map.entry(name.apply(row.text(1), row.text(2)), row.text(3)))
                .stream()
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    }

    /** If the new name is taken, the sequence that has it is followed from now on. */
    private void rename(Relation sequence, TargetName before) {
        TargetName after = targetName(sequence);
        TargetName moved = new TargetName(after.schema(), before.name());
        change(
                "rename sequence " + before,
                () -> target.execute((moved.equals(before)
                                ? ""
                                : "ALTER SEQUENCE " + before.sql() + " SET SCHEMA " + Sql.identifier(after.schema())
                                        + ";")
                        + (moved.equals(after)
                                ? ""
                                : "ALTER SEQUENCE " + moved.sql() + " RENAME TO " + Sql.identifier(after.name()))));
    }

    /** One that cannot be made is left {@link #lacking}. */
    private void create(List<Long> oids) {
        List<Definition> definitions = source.query(
                DEFINITION,
                row -> new Definition(row.text(1), row.text(2), row.text(3), row.text(4), row.texts(5)),
                oids,
                settings.onlySequences());
        change("create sequences", () -> {
            definitions.stream()
                    .map(Definition::schema)
                    .distinct()
                    .filter(schema -> target.queryBoolean("SELECT to_regnamespace(?) IS NULL", schema))
                    .forEach(schema -> target.tryInSavepoint("CREATE SCHEMA " + schema, "42"));
            for (Definition sequence : definitions) {
                if (target.tryInSavepoint(sequence.script(), "42", DatabaseException.UNDEFINED_SCHEMA)) {
                    giveAccess(sequence);
                }
            }
        });
    }

    /** A role that the target lacks gets nothing. */
    private void giveAccess(Definition sequence) {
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

    /** One that a column on the target still draws from stays. */
    private void drop(TargetName name) {
        change("drop sequence " + name, () -> target.tryInSavepoint("DROP SEQUENCE IF EXISTS " + name.sql(), "2BP01"));
    }

    private void change(String action, Runnable work) {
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

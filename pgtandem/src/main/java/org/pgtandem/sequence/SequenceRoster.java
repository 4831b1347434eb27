package org.pgtandem.sequence;

import static java.util.stream.Collectors.toSet;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.pgtandem.catalog.Lists;
import org.pgtandem.catalog.Relation;
import org.pgtandem.catalog.Relations;
import org.pgtandem.catalog.Sequences;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.connect.Sql;
import org.pgtandem.state.DdlMode;
import org.pgtandem.state.RelationStore;
import org.pgtandem.state.Settings;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.TableStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps the list of followed sequences in step with the source's catalog, where no DDL says what has changed. */
public final class SequenceRoster {
    private static final Logger LOG = LoggerFactory.getLogger(SequenceRoster.class);

    /** An identity column's sequence comes with its column. */
    private static final String DEFINITION = """
            SELECT format('CREATE SEQUENCE %s AS %s INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %s', seqrelid::regclass,
                seqtypid::regtype, seqincrement, seqmin, seqmax, seqstart, seqcache, CASE WHEN seqcycle THEN 'CYCLE' END),
                pg_get_userbyid(relowner), relnamespace::regnamespace::text, seqrelid::regclass::text
            FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
            WHERE seqrelid = ANY (?::oid[]) AND (? OR NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'i'))
            """;

    private static final int CREATED_AT_ONCE = 200;

    private record Definition(String script, String owner, String schema, String name) {}

    private final Database source;
    private final Database target;
    private final Settings settings;
    private final RelationStore store;
    private final Relations relations;
    private final List<Relation> unlisted;
    private final Map<Long, TableName> unwanted;

    /** Compares the list with the sequences that should be followed. */
    public SequenceRoster(Database source, Database target, StoredSubscription subscription, Relations relations) {
        this.source = source;
        this.target = target;
        this.settings = subscription.settings();
        this.store = new RelationStore(target, subscription.id());
        this.relations = relations;
        Map<Long, TableName> listed = store.sequences();
        List<Relation> wanted = settings.onlySequences()
                ? Sequences.selectedBy(source, relations, settings.selection())
                : Sequences.belongingTo(
                        source,
                        settings.selection()
                                .exactly(relations, new TableStore(target, subscription.id()).admittedOids()));
        this.unlisted = wanted.stream()
                .filter(sequence -> !listed.containsKey(sequence.oid()))
                .toList();
        this.unwanted = new HashMap<>(listed);
        wanted.forEach(sequence -> unwanted.remove(sequence.oid()));
    }

    /** The sequences that the target lacks, and that we do not create. */
    public List<TableName> lacking() {
        Set<TableName> present = onTarget();
        return unlisted.stream()
                .map(Relation::name)
                .filter(name -> !present.contains(name))
                .toList();
    }

    public boolean differs() {
        return !unwanted.isEmpty() || !unlisted.isEmpty();
    }

    /** Whether {@link #update} can do anything about the difference. */
    public boolean hasWork() {
        return !unwanted.isEmpty()
                || (mayCreate() ? !unlisted.isEmpty() : lacking().size() < unlisted.size());
    }

    /** Brings the list up to date. Returns whether it has changed. */
    public boolean update() {
        store.forget(unwanted.keySet());
        Set<TableName> names = relations.all().stream().map(Relation::name).collect(toSet());
        if (mayCreate()) {
            unwanted.forEach((oid, name) -> {
                if (relations.find(oid).isEmpty() && !names.contains(name)) {
                    drop(name);
                }
            });
            Set<TableName> present = onTarget();
            Lists.split(
                            unlisted.stream()
                                    .filter(sequence -> !present.contains(sequence.name()))
                                    .map(Relation::oid)
                                    .toList(),
                            CREATED_AT_ONCE)
                    .forEach(this::create);
        }
        Set<TableName> present = onTarget();
        Map<Long, TableName> found = unlisted.stream()
                .filter(sequence -> present.contains(sequence.name()))
                .collect(Collectors.toMap(Relation::oid, Relation::name));
        store.add(found);
        return !found.isEmpty() || !unwanted.isEmpty();
    }

    private boolean mayCreate() {
        return !settings.noSchema() && (settings.onlySequences() || settings.ddl() != DdlMode.OFF);
    }

    private Set<TableName> onTarget() {
        return unlisted.isEmpty()
                ? Set.of()
                : Set.copyOf(target.query(
                        "SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'S'",
                        row -> new TableName(row.text(1), row.text(2))));
    }

    /** One that cannot be made is left {@link #lacking}. */
    private void create(List<Long> oids) {
        List<Definition> definitions = source.query(
                DEFINITION,
                row -> new Definition(row.text(1), row.text(2), row.text(3), row.text(4)),
                oids,
                settings.onlySequences());
        change("create sequences", () -> {
            definitions.stream()
                    .map(Definition::schema)
                    .distinct()
                    .filter(schema -> target.holds("SELECT to_regnamespace(?) IS NULL", schema))
                    .forEach(schema -> target.tryInSavepoint("CREATE SCHEMA " + schema, "42"));
            for (Definition sequence : definitions) {
                if (target.tryInSavepoint(sequence.script(), "42", DatabaseException.UNDEFINED_SCHEMA)
                        && !settings.noOwner()) {
                    target.tryInSavepoint(
                            "ALTER SEQUENCE " + sequence.name() + " OWNER TO " + Sql.identifier(sequence.owner()),
                            "42");
                }
            }
        });
    }

    /** One that a column on the target still draws from stays. */
    private void drop(TableName name) {
        change("drop sequence " + name, () -> target.tryInSavepoint("DROP SEQUENCE IF EXISTS " + name.sql(), "2BP01"));
    }

    private void change(String action, Runnable work) {
        try {
            target.inTransaction(() -> {
                target.execute("SET LOCAL lock_timeout = '200ms'");
                work.run();
            });
        } catch (DatabaseException failure) {
            if (failure.hasState("08", "57")) {
                throw failure;
            }
            LOG.debug("could not {} on the target", action, failure);
        }
    }
}

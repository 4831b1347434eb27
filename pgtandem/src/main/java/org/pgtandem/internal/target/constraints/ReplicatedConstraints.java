package org.pgtandem.internal.target.constraints;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.storage.OwnSchema;
import org.pgtandem.internal.pg.storage.StoredFormat;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Maintains the list of the target's constraints, triggers and rules that came from the source and could reject or add
 * a replicated row. The list is table {@code pgtandem.carried}. An object is listed when our DDL creates it, or when
 * the source turns out to have an equal one. Unlisted objects are the target's own, and act normally.
 *
 * <p>A trigger or rule is bypassed in the transaction that lists it: ENABLE ALWAYS becomes plain ENABLE, so that it
 * still fires for other writers, and ENABLE REPLICA becomes DISABLE. A constraint is bypassed only when it makes a
 * write fail, by {@link ViolatedChecks}. {@link BypassedConstraints} reports and restores both kinds.
 */
public final class ReplicatedConstraints {
    static final StoredFormat FORMAT = StoredFormat.ofTables("carried_format", "carried", OwnSchema.script("carried"));

    private static final Logger LOG = LoggerFactory.getLogger(ReplicatedConstraints.class);

    private static final Pattern WORD = Pattern.compile("\"((?:[^\"]|\"\")*+)\"|\\w+");

    /**
     * Every object that could be listed, in any firing mode. A partitioned table's triggers act only through their
     * clones on its partitions.
     */
    private static final String PRESENT = """
            (SELECT 'constraint', conrelid, contypid, conname, oid, NULL::"char" FROM pg_constraint
                WHERE (contype = 'c' OR contype = 'n' AND NOT convalidated) AND oid >= 16384
                    AND connamespace IS DISTINCT FROM to_regnamespace('pgtandem') AND NOT pg_is_other_temp_schema(connamespace)
                UNION ALL SELECT 'not null', 0, oid, '', oid, NULL FROM pg_type WHERE typnotnull AND oid >= 16384
                UNION ALL SELECT 'trigger', tgrelid, 0, tgname, oid, tgenabled FROM pg_trigger
                WHERE (NOT tgisinternal OR tgparentid <> 0 AND tgconstrindid = 0) AND tgname !~ '^pgtandem_fence'
                UNION ALL SELECT 'rule', ev_class, 0, rulename, oid, ev_enabled FROM pg_rewrite WHERE ev_type <> '1' AND oid >= 16384
            ) present (kind, relation, domain, name, object, enabled)
            """;

    private static final String COLUMNS = """
            SELECT present.kind, present.relation, present.domain, present.name, present.object, coalesce(present.enabled::text, ''),
                format('%s %I on %s', present.kind, present.name, CASE present.domain WHEN 0 THEN present.relation::regclass::text ELSE 'domain ' || present.domain::regtype END)
            FROM
            """ + PRESENT;

    private static final String CAN_ACT = " WHERE coalesce(present.enabled, 'A') IN ('A', 'R')";

    private static final String SAME =
            "(c.kind, c.relation::oid, c.domain::oid) = (present.kind, present.relation, present.domain)";

    /**
     * A condition for objects that are not listed. It also accepts a listed trigger or rule that fires again: someone
     * has enabled it by hand, so it has to be classified again.
     */
    private static final String UNLISTED =
            " AND (present.enabled IS NOT NULL OR NOT EXISTS (SELECT FROM pgtandem.carried c WHERE subscription = ? AND "
                    + SAME + " AND c.object = present.object))";

    /**
     * Updates the list's names and OIDs, and deletes the rows of dropped objects. It matches by name too, because
     * changing a column's type recreates its constraints under the same names.
     */
    private static final String REFRESH = """
            WITH found AS (
                SELECT DISTINCT ON (c.ctid) c.ctid AS place, present.* FROM pgtandem.carried c LEFT JOIN @PRESENT@
                    ON @SAME@ AND (c.object = present.object OR c.name = present.name)
                WHERE subscription = ? AND c.kind <> 'table' AND (c.kind <> 'not null' OR c.reason IS NULL) ORDER BY c.ctid, c.object = present.object DESC),
            gone AS (DELETE FROM pgtandem.carried c USING found WHERE c.ctid = place AND found.object IS NULL)
            UPDATE pgtandem.carried c SET name = found.name, object = found.object,
                valid = valid AND (c.object = found.object OR ? OR pgtandem.has_exemption((SELECT conbin::text FROM pg_constraint WHERE oid = found.object)))
            FROM found WHERE c.ctid = place AND (c.name, c.object) <> (found.name, found.object)
            """.replace("@PRESENT@", PRESENT).replace("@SAME@", SAME);

    /**
     * Unlists constraints that were replaced by hand. Outside our DDL, that is what a new OID under a listed name
     * means, unless the target was restored from a dump.
     */
    private static final String FORGET_REPLACED = """
            DELETE FROM pgtandem.carried c USING pg_constraint k
            WHERE subscription = ? AND kind = 'constraint' AND (conrelid, contypid, conname) = (relation, domain, name)
                AND k.oid <> object AND NOT valid AND NOT pgtandem.has_exemption(conbin::text)
            """;

    private static final String REPLICATED = """
            SELECT c.oid FROM pgtandem.tables JOIN pg_namespace n ON nspname = schema_name::name
            JOIN pg_class c ON relnamespace = n.oid AND relname = table_name::name
            WHERE subscription = ? AND standing NOT IN ('JOINING', 'LEAVING')
            """;

    /**
     * Selects constraint definitions without parentheses and casts, which can differ once an expression has been dumped
     * and restored.
     */
    private static final String NORMALISED_DEFINITIONS =
            "SELECT oid, regexp_replace(@TEXT@, '::[\\w .\"]+(\\[\\])?|[() ]|NOT VALID$', '', 'g') FROM pg_constraint c WHERE oid = ANY (?::oid[])";

    private static final String TRIGGERS_NAMED = """
            SELECT pgtandem.enabling(kind, relation, name, enabled), object FROM pgtandem.set_aside
            WHERE subscription = ? AND enabled IS NOT NULL AND EXISTS (SELECT FROM pg_class
                WHERE oid = ANY (relation || ARRAY(SELECT pg_partition_ancestors(relation))) AND relname = ANY (?::name[]))
            """;

    private static final String OWN_ON_PARENTS = """
            SELECT parent.oid FROM pg_trigger parent JOIN pg_class p ON p.oid = parent.tgrelid AND p.relkind = 'p'
            JOIN pg_trigger part ON part.tgname = parent.tgname JOIN pg_class c ON c.oid = part.tgrelid AND c.relkind = 'r'
            WHERE parent.oid = ANY (?::oid[]) AND p.oid IN (SELECT pg_partition_ancestors(c.oid)::oid)
            GROUP BY parent.oid HAVING bool_or(part.tgenabled IN ('A', 'R')) AND NOT bool_or(part.oid = ANY (?::oid[]))
            """;

    /**
     * Selects the tables that this session has locked for DDL. A new object on any other table must have come from
     * another session.
     */
    private static final String LOCKED = """
            SELECT relation FROM pg_locks JOIN pg_class c ON c.oid = relation
            WHERE pid = pg_backend_pid() AND mode IN ('ShareRowExclusiveLock', 'AccessExclusiveLock') AND relkind = ANY (?::"char"[])
            """;

    /** @param enabled the firing mode of a trigger or rule; empty for a constraint */
    private record Item(
            String kind, long relation, long domain, String name, long object, String enabled, String identity) {
        static Item read(Row row) {
            return new Item(
                    row.text(1), row.number(2), row.number(3), row.text(4), row.number(5), row.text(6), row.text(7));
        }

        boolean isConstraint() {
            return enabled.isEmpty();
        }

        Item withMode(String mode) {
            return new Item(kind, relation, domain, name, object, mode, identity);
        }
    }

    private final PgConnection target;
    private final String id;

    /** @param id a subscription's id, or the result of {@link #idOfSink} */
    public ReplicatedConstraints(PgConnection target, String id) {
        this.target = target;
        this.id = id;
    }

    /** Returns the id that a sink uses in place of a subscription's id. */
    public static String idOfSink(String topic) {
        return "sink " + topic;
    }

    /**
     * Splits a pg_dump script into words for {@link #runDdl}. Case needs no folding, because pg_dump quotes every name
     * that is not in lower case.
     */
    public static List<String> wordsOf(String script) {
        return WORD.matcher(script)
                .results()
                .map(word ->
                        word.group(1) == null ? word.group() : word.group(1).replace("\"\"", "\""))
                .toList();
    }

    /**
     * Whether the database has the list, and our role can read it. The list is created when the first object is listed.
     */
    static boolean exists(PgConnection connection) {
        return connection.queryBoolean(
                "SELECT has_table_privilege(oid, 'SELECT') FROM pg_class WHERE relname = 'carried' AND relnamespace = to_regnamespace('pgtandem')");
    }

    /**
     * Lists the target's objects for which the source has an equal one on the same table or domain.
     *
     * @param syncModes whether to copy changes of firing mode from the source too, which is needed when DDL is not
     *     replayed
     * @return the triggers and rules that were newly bypassed, and so could fire until now
     */
    public List<String> recordMatching(PgConnection source, boolean syncModes) {
        if (exists(target)) {
            target.update(FORGET_REPLACED, id);
            refresh(false);
            if (syncModes) {
                syncFiringModes(source);
            }
        }
        List<Item> unlisted = unlisted();
        if (unlisted.stream().anyMatch(item -> !item.isConstraint())) {
            List<Long> replicated = target.queryLongs(REPLICATED, id);
            unlisted.removeIf(item -> !item.isConstraint() && !replicated.contains(item.relation()));
        }
        List<Item> matching = unlisted.isEmpty() ? List.of() : matchingOn(source, unlisted);
        recordInShortTransaction(matching.stream().filter(Item::isConstraint).toList());
        List<Item> triggersAndRules =
                matching.stream().filter(item -> !item.isConstraint()).toList();
        triggersAndRules.forEach(item -> recordInShortTransaction(List.of(item)));
        return triggersAndRules.stream().map(Item::identity).toList();
    }

    /**
     * Lists all objects of these tables the first time that each table is seen, and those of all domains on the first
     * call ever. This is for a sink, which cannot compare with the source.
     */
    public void assumeReplicated(Collection<String> tables) {
        createIfMissing();
        boolean first = !target.queryBoolean(
                "SELECT true FROM pgtandem.carried WHERE subscription = ? AND kind = 'table' LIMIT 1", id);
        List<Long> fresh = target.queryLongs("""
                INSERT INTO pgtandem.carried SELECT DISTINCT ?, 'table', member, 0, '', 0
                FROM unnest(?::text[]) name, to_regclass(name) named, unnest(named || ARRAY(SELECT pg_partition_ancestors(named))) member
                WHERE member IS NOT NULL AND NOT EXISTS (SELECT FROM pgtandem.carried WHERE (subscription, kind, relation) = (?, 'table', member))
                RETURNING relation::oid""", id, tables, id);
        if (!fresh.isEmpty()) {
            List<Long> leaves =
                    target.queryLongs("SELECT oid FROM pg_class WHERE oid = ANY (?::oid[]) AND relkind = 'r'", fresh);
            recordAndBypass(unlisted().stream()
                    .filter(item -> item.domain() != 0
                            ? first
                            : (item.isConstraint() ? fresh : leaves).contains(item.relation()))
                    .toList());
        }
    }

    /**
     * Runs the source's DDL in the open transaction, and lists the objects that it creates. While it runs, the triggers
     * and rules that it may concern have the source's firing modes. If the DDL fails, the caller must roll back
     * everything that this call did.
     *
     * @param words the statement's keywords, and the names of the objects that it touches
     */
    public void runDdl(List<String> words, Runnable ddl) {
        List<Item> own = unlisted();
        List<Long> ownParentTriggers = ownTriggersOnParents(own);
        if (words.stream().anyMatch(word -> word.matches("(?i)trigger|rule")) && exists(target)) {
            target.query(TRIGGERS_NAMED, row -> Map.entry(row.text(1), row.number(2)), id, words)
                    .forEach(bypassed -> {
                        OwnSchema.withoutEventTriggers(target, bypassed.getKey());
                        forgetTrigger(bypassed.getValue());
                    });
        }
        ddl.run();
        if (exists(target)) {
            new DomainNotNulls(target, id).forgetDropped(words);
            refresh(false);
        }
        List<Item> created = unlisted();
        created.removeIf(item -> isTargetOwned(item, own, ownParentTriggers));
        if (!created.isEmpty()) {
            List<Long> leaves = target.queryLongs(LOCKED, List.of("r"));
            List<Long> parents = target.queryLongs(LOCKED, List.of("p"));
            recordAndBypass(created.stream()
                    .filter(item -> item.domain() != 0
                            || leaves.contains(item.relation())
                            || (item.isConstraint() && parents.contains(item.relation())))
                    .toList());
        }
    }

    /**
     * Updates the list after renames and drops.
     *
     * @param replacedByUs whether we recreated the constraints ourselves, so that one with a new OID keeps its stored
     *     validity
     */
    void refresh(boolean replacedByUs) {
        target.update(REFRESH, id, replacedByUs);
    }

    /**
     * Whether an item is one of the target's own objects. That includes a partition's copy of the target's own
     * constraint or trigger.
     */
    private boolean isTargetOwned(Item item, List<Item> own, List<Long> ownParentTriggers) {
        return own.stream()
                .filter(other -> other.kind().equals(item.kind()) && other.domain() == item.domain())
                .anyMatch(other -> other.object() == item.object()
                        || (other.name().equals(item.name())
                                && (other.relation() == item.relation()
                                        || ((item.isConstraint() || ownParentTriggers.contains(other.object()))
                                                && isPartitionOf(other, item)))));
    }

    private boolean isPartitionOf(Item parent, Item child) {
        return target.queryBoolean(
                "SELECT ?::oid IN (SELECT pg_partition_ancestors(?::oid)::oid)", parent.relation(), child.relation());
    }

    /**
     * Returns the OIDs of the target's own triggers on partitioned tables. Triggers on such tables are never listed, so
     * their clones on the partitions decide: a trigger is the source's if a clone is listed, or if no clone would fire
     * for us. Call before any clone gets the source's firing mode back.
     */
    private List<Long> ownTriggersOnParents(List<Item> unlisted) {
        List<Long> triggers = unlisted.stream()
                .filter(item -> item.kind().equals("trigger"))
                .map(Item::object)
                .toList();
        if (triggers.isEmpty()) {
            return List.of();
        }
        List<Long> listed = exists(target)
                ? target.queryLongs("SELECT object FROM pgtandem.set_aside WHERE kind = 'trigger'")
                : List.of();
        return target.queryLongs(OWN_ON_PARENTS, triggers, listed);
    }

    /**
     * Creates the list if needed. This checks first, because creating takes a lock that blocks others until the
     * transaction ends.
     */
    private void createIfMissing() {
        if (!FORMAT.exists(target)) {
            FORMAT.createIfMissing(target);
        }
    }

    private List<Item> unlisted() {
        return new ArrayList<>(
                exists(target)
                        ? target.query(COLUMNS + CAN_ACT + UNLISTED, Item::read, id)
                        : target.query(COLUMNS + CAN_ACT, Item::read));
    }

    /**
     * Returns the source's objects with the same names as these items, by identity. The source may itself have been a
     * target recently and still have bypassed objects, which are returned with their original firing modes.
     */
    private static Map<String, Item> sameNamedOn(PgConnection source, List<Item> items) {
        // This query comes first. Otherwise neither query would see the original mode of an object that is restored
        // between the two.
        List<Map.Entry<String, String>> modes = exists(source)
                ? source.query(
                        "SELECT what, enabled::text FROM pgtandem.set_aside WHERE enabled IS NOT NULL",
                        row -> Map.entry(row.text(1), row.text(2)))
                : List.of();
        Map<String, Item> found = source
                .query(
                        COLUMNS + " WHERE present.name = ANY (?::name[])",
                        Item::read,
                        items.stream().map(Item::name).distinct().toList())
                .stream()
                .collect(Collectors.toMap(Item::identity, Function.identity(), (first, second) -> first, HashMap::new));
        modes.forEach(bypassed ->
                found.computeIfPresent(bypassed.getKey(), (what, item) -> item.withMode(bypassed.getValue())));
        return found;
    }

    private List<Item> matchingOn(PgConnection source, List<Item> items) {
        Map<String, Item> sameNamed = sameNamedOn(source, items);
        Map<Item, Item> pairs = new HashMap<>();
        for (Item item : items) {
            Item onSource = sameNamed.get(item.identity());
            if (onSource != null && onSource.enabled().equals(item.enabled())) {
                pairs.put(item, onSource);
            }
        }
        Map<Long, String> targetDefinitions = normalisedDefinitions(target, pairs.keySet());
        Map<Long, String> sourceDefinitions = normalisedDefinitions(source, pairs.values());
        return pairs.entrySet().stream()
                .filter(pair -> {
                    String own = targetDefinitions.get(pair.getKey().object());
                    String original = sourceDefinitions.get(pair.getValue().object());
                    return !pair.getKey().isConstraint() || own == null || original == null || own.equals(original);
                })
                .map(Map.Entry::getKey)
                .toList();
    }

    /**
     * Returns the normalised definitions of the constraints among the items, by OID. Printing a constraint locks its
     * table. If a table is busy, the result is empty, and the caller compares only the names.
     */
    private static Map<Long, String> normalisedDefinitions(PgConnection connection, Collection<Item> items) {
        List<Long> oids =
                items.stream().filter(Item::isConstraint).map(Item::object).toList();
        Map<Long, String> definitions = new HashMap<>();
        if (oids.isEmpty()) {
            return definitions;
        }
        String query =
                NORMALISED_DEFINITIONS.replace("@TEXT@", BypassedConstraints.constraintDefinition(connection, "c"));
        try {
            connection.runAndRollBack(
                    () -> connection.query(query, row -> definitions.put(row.number(1), row.text(2)), oids));
        } catch (DatabaseException failure) {
            if (!failure.hasState(DatabaseException.LOCK_NOT_AVAILABLE)) {
                throw failure;
            }
        }
        return definitions;
    }

    /**
     * Copies the source's firing modes to the bypassed triggers and rules. The source has to be queried: a user who
     * repeats its ENABLE or DISABLE on the target may set the mode that the bypassed object already has, which we
     * cannot detect.
     */
    private void syncFiringModes(PgConnection source) {
        List<Item> bypassed = target.query(
                "SELECT kind, relation::oid, domain::oid, name, object, enabled::text, what FROM pgtandem.set_aside WHERE subscription = ? AND enabled IS NOT NULL",
                Item::read,
                id);
        Map<String, Item> sameNamed = bypassed.isEmpty() ? Map.of() : sameNamedOn(source, bypassed);
        for (Item item : bypassed) {
            String mode = sameNamed.getOrDefault(item.identity(), item).enabled();
            if (mode.equals("A") || mode.equals("R")) {
                recordInShortTransaction(mode.equals(item.enabled()) ? List.of() : List.of(item.withMode(mode)));
            } else {
                target.atomically(() -> {
                    target.execute(BypassedConstraints.SHORT_LOCK_TIMEOUT);
                    setFiringMode(item, mode);
                    forgetTrigger(item.object());
                });
            }
        }
    }

    private void recordInShortTransaction(List<Item> items) {
        if (!items.isEmpty()) {
            target.atomically(() -> {
                target.execute(BypassedConstraints.SHORT_LOCK_TIMEOUT);
                recordAndBypass(items);
            });
        }
    }

    private void recordAndBypass(List<Item> items) {
        if (items.isEmpty()) {
            return;
        }
        createIfMissing();
        for (Item item : items) {
            if (!item.isConstraint()) {
                setFiringMode(item, item.enabled().equals("A") ? "O" : "D");
                forgetTrigger(item.object());
                LOG.debug("bypassed {}", item.identity());
            }
        }
        target.update(
                """
                INSERT INTO pgtandem.carried SELECT ?, kind, relation, domain, name, object, nullif(enabled, '')::"char"
                FROM unnest(?::text[], ?::oid[], ?::oid[], ?::name[], ?::oid[], ?::text[]) item (kind, relation, domain, name, object, enabled)
                """,
                id,
                items.stream().map(Item::kind).toList(),
                items.stream().map(Item::relation).toList(),
                items.stream().map(Item::domain).toList(),
                items.stream().map(Item::name).toList(),
                items.stream().map(Item::object).toList(),
                items.stream().map(Item::enabled).toList());
    }

    private void setFiringMode(Item item, String mode) {
        OwnSchema.withoutEventTriggers(
                target,
                target.queryString(
                        "SELECT pgtandem.enabling(?, ?::oid, ?::name, ?::\"char\")",
                        item.kind(),
                        item.relation(),
                        item.name(),
                        mode));
    }

    private void forgetTrigger(long object) {
        // Otherwise a trigger that the source has just disabled would be enabled when the suspension ends.
        new SuspendedConstraints(target, id).forgetTriggerOrRule(object);
        target.update(
                "DELETE FROM pgtandem.carried WHERE subscription = ? AND kind IN ('trigger', 'rule') AND object = ?::oid",
                id,
                object);
    }
}

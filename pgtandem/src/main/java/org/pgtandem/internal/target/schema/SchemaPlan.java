package org.pgtandem.internal.target.schema;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.catalog.Relation;
import org.pgtandem.internal.pg.catalog.Selection;
import org.pgtandem.internal.source.ExcludedObjects;
import org.pgtandem.internal.source.dump.DumpEntry;
import org.pgtandem.internal.target.store.SchemaStep;

/** Turns dump entries into schema steps, and decides when each step runs. */
public final class SchemaPlan {
    private static final Set<String> NOT_SCHEMA =
            Set.of("ENCODING", "STDSTRINGS", "SEARCHPATH", "DATABASE", "DATABASE PROPERTIES");

    private static final Pattern PLAIN_KEY = Pattern.compile(
            "ALTER TABLE ONLY (?<table>[\\w.]+)\\s+ADD CONSTRAINT (?<name>\\w+) (?<kind>PRIMARY KEY|UNIQUE) (?<columns>\\(\\w+(, \\w+)*\\));\\s*");

    private final EntryScripts scripts;
    private final Set<Long> populatedViews;

    /**
     * The selected tables that have a parent. Their keys are not added with USING INDEX, which on PostgreSQL 18 would
     * make an inherited NOT NULL constraint local.
     */
    private final Set<Long> childTables;

    private final Set<Long> partitioned;
    private final Map<Long, List<Long>> leavesByTable = new HashMap<>();
    private final Map<Integer, DumpEntry> entries = new HashMap<>();
    private final Map<Integer, SchemaStep> stepsByEntry = new HashMap<>();
    private final List<SchemaStep> steps = new ArrayList<>();
    private final Set<Integer> wantedIds = new HashSet<>();
    private long nextNumber;

    public SchemaPlan(PgConnection source, Selection.Chosen chosen, EntryScripts scripts, long firstNumber) {
        this.scripts = scripts;
        this.nextNumber = firstNumber;
        this.populatedViews =
                Set.copyOf(source.queryLongs("SELECT oid FROM pg_class WHERE relkind = 'm' AND relispopulated"));
        this.childTables = chosen.tables().stream()
                .filter(table -> !table.parents().isEmpty())
                .map(Relation::oid)
                .collect(toSet());
        this.partitioned = chosen.relations().all().stream()
                .filter(relation -> relation.kind() == 'p')
                .map(Relation::oid)
                .collect(toSet());
        for (Relation table : chosen.tables()) {
            leavesByTable.put(table.oid(), List.of(table.oid()));
            if (table.partition()) {
                chosen.relations()
                        .ancestors(table)
                        .forEach(parent -> leavesByTable
                                .computeIfAbsent(parent.oid(), unused -> new ArrayList<>())
                                .add(table.oid()));
            }
        }
    }

    /**
     * Returns the entries to restore: all but pgtandem's own objects, the excluded objects, and whatever depends on
     * either.
     */
    public static List<DumpEntry> entriesToRestore(
            List<DumpEntry> dump, ExcludedObjects excluded, boolean noPrivileges) {
        Set<Integer> dropped = new HashSet<>();
        for (DumpEntry entry : dump) {
            if (NOT_SCHEMA.contains(entry.kind())
                    || excluded.objects().contains(entry.address())
                    || (entry.kind().equals("EVENT TRIGGER") && entry.name().startsWith("pgtandem"))
                    || (entry.kind().equals("TRIGGER") && entry.name().matches("(?s).* pgtandem_fence\\w*"))
                    || (noPrivileges && entry.kind().endsWith("ACL"))
                    || entry.dependencies().stream().anyMatch(dropped::contains)) {
                dropped.add(entry.id());
            }
        }
        return dump.stream().filter(entry -> !dropped.contains(entry.id())).toList();
    }

    /**
     * Adds steps for the wanted entries, which must be in the dump's order. The target already has the dump's other
     * entries.
     */
    public void addEntries(List<DumpEntry> dump, List<DumpEntry> wanted) {
        dump.forEach(entry -> entries.put(entry.id(), entry));
        wanted.forEach(entry -> wantedIds.add(entry.id()));
        wanted.forEach(this::addEntry);
    }

    public void addDefinition(String kind, String name, String script) {
        add(SchemaStep.Stage.DEFINITION, kind, name, script, List.of(), List.of());
    }

    /** Adds a step that runs after all other stages. */
    public void addLast(String kind, String name, String script) {
        add(SchemaStep.Stage.LAST, kind, name, script, List.of(), List.of());
    }

    public List<SchemaStep> steps() {
        return steps;
    }

    private void addEntry(DumpEntry entry) {
        List<DumpEntry> needed = entry.dependencies().stream()
                .distinct()
                .map(entries::get)
                .filter(Objects::nonNull)
                .toList();
        List<Long> tables = Stream.concat(Stream.of(entry), needed.stream())
                .filter(each -> each.kind().equals("TABLE"))
                .flatMap(each -> leavesOf(each).stream())
                .distinct()
                .toList();
        List<SchemaStep> prerequisiteSteps = needed.stream()
                .map(each -> stepsByEntry.get(each.id()))
                .filter(step -> step != null && step.stage() != SchemaStep.Stage.DEFINITION)
                .toList();
        SchemaStep.Stage stage = stage(entry, needed, prerequisiteSteps);
        boolean validatesLater = canValidateLater(entry, needed);
        String script = scripts.script(entry);
        Matcher key = PLAIN_KEY.matcher(script);
        if (stage == SchemaStep.Stage.INDEX && Collections.disjoint(tables, childTables) && key.matches()) {
            addKey(entry, key, tables);
            return;
        }
        SchemaStep step = add(
                stage,
                entry.kind(),
                entry.displayName(),
                validatesLater ? script.strip().replaceFirst(";$", " NOT VALID;") : script,
                stage == SchemaStep.Stage.DEFINITION ? ownLeaf(entry) : tables,
                prerequisiteSteps);
        stepsByEntry.put(entry.id(), step);
        if (validatesLater) {
            add(stage, SchemaStep.VALIDATE, step.toString(), validation(entry), tables, List.of(step));
        }
        if (entry.kind().equals("MATERIALIZED VIEW")
                && populatedViews.contains(entry.address().oid())) {
            addLast(SchemaStep.REFRESH, entry.displayName(), EntryScripts.qualifiedName(entry));
        }
        if (isPartitionedTable(entry) && !leavesOf(entry).isEmpty()) {
            add(
                    SchemaStep.Stage.FINISH,
                    SchemaStep.ANALYZE,
                    entry.displayName(),
                    EntryScripts.qualifiedName(entry),
                    leavesOf(entry),
                    List.of());
        }
    }

    /**
     * Adds a primary key or unique constraint as two steps: one builds the index, and one attaches it. ADD CONSTRAINT
     * alone would lock the table during the build, whereas CREATE INDEX can run alongside the table's other index
     * builds.
     */
    private void addKey(DumpEntry entry, Matcher key, List<Long> tables) {
        String name = key.group("name");
        SchemaStep index = add(
                SchemaStep.Stage.INDEX,
                "INDEX",
                entry.displayName(),
                "CREATE UNIQUE INDEX " + name + " ON " + key.group("table") + " " + key.group("columns"),
                tables,
                List.of());
        String script = "ALTER TABLE ONLY " + key.group("table") + " ADD CONSTRAINT " + name + " " + key.group("kind")
                + " USING INDEX " + name;
        stepsByEntry.put(
                entry.id(),
                add(SchemaStep.Stage.INDEX, entry.kind(), entry.displayName(), script, tables, List.of(index)));
    }

    private SchemaStep add(
            SchemaStep.Stage stage,
            String kind,
            String name,
            String script,
            List<Long> tables,
            List<SchemaStep> prerequisites) {
        SchemaStep step = new SchemaStep(
                nextNumber++,
                stage,
                kind,
                name,
                script,
                tables,
                prerequisites.stream().map(SchemaStep::number).toList());
        steps.add(step);
        return step;
    }

    private SchemaStep.Stage stage(DumpEntry entry, List<DumpEntry> needed, List<SchemaStep> prerequisiteSteps) {
        // A domain's NOT VALID check depends on no table, but would reject old values in any table that is still being
        // loaded.
        boolean checksDomain = entry.kind().equals("CHECK CONSTRAINT")
                && entry.postData()
                && needed.stream().anyMatch(each -> each.kind().equals("DOMAIN"));
        if (checksDomain
                || entry.kind().equals("EVENT TRIGGER")
                || prerequisiteSteps.stream().anyMatch(step -> step.stage() == SchemaStep.Stage.LAST)) {
            return SchemaStep.Stage.LAST;
        }
        // Attach late to a parent that the target already has. That parent has readers, and would create indexes of its
        // own on the new partition.
        if (entry.kind().equals("TABLE ATTACH") && !wantedIds.containsAll(entry.dependencies())) {
            return SchemaStep.Stage.FINISH;
        }
        // Row security is enabled before the rows are loaded, so that grants never expose rows that a policy would
        // hide.
        if ((!entry.postData() || entry.kind().equals("ROW SECURITY")) && prerequisiteSteps.isEmpty()) {
            return SchemaStep.Stage.DEFINITION;
        }
        List<DumpEntry> tables =
                needed.stream().filter(each -> each.kind().equals("TABLE")).toList();
        // An index on a partitioned table without partitions is created at once: it is valid only if it precedes the
        // first partition.
        if (entry.isIndex()
                && prerequisiteSteps.isEmpty()
                && tables.size() == 1
                && isPartitionedTable(tables.get(0))
                && leavesOf(tables.get(0)).isEmpty()) {
            return SchemaStep.Stage.DEFINITION;
        }
        // A partition's index lists the parent's index as a dependency, but can be built first and attached later.
        boolean needsOnlyItsTable = tables.size() == 1
                && !ownLeaf(tables.get(0)).isEmpty()
                && needed.stream().allMatch(each -> each.isIndex() || !each.postData());
        return entry.isIndex() && needsOnlyItsTable ? SchemaStep.Stage.INDEX : SchemaStep.Stage.FINISH;
    }

    /**
     * Returns whether the entry is a foreign key that can be added NOT VALID and validated in a later step. Validating
     * it as it is added would lock the applier out of both tables, but partitioned tables allow nothing else.
     */
    private boolean canValidateLater(DumpEntry entry, List<DumpEntry> needed) {
        String definition = entry.definition().strip();
        return entry.kind().equals("FK CONSTRAINT")
                && definition.startsWith("ALTER TABLE ONLY ")
                && !definition.endsWith("NOT VALID;")
                && !definition.endsWith("NOT ENFORCED;")
                && needed.stream().noneMatch(this::isPartitionedTable);
    }

    /**
     * Returns the VALIDATE CONSTRAINT statement for a foreign key's entry. The entry's definition and drop statement
     * are equal up to the end of the table's name, and the drop statement ends with the constraint's name.
     */
    private static String validation(DumpEntry entry) {
        String drop = entry.dropStatement();
        int tableEnd = Arrays.mismatch(entry.definition().toCharArray(), drop.toCharArray());
        return drop.substring(0, tableEnd) + " VALIDATE" + drop.substring(tableEnd + " DROP".length());
    }

    private boolean isPartitionedTable(DumpEntry entry) {
        return entry.kind().equals("TABLE")
                && partitioned.contains(entry.address().oid());
    }

    /** Returns the OID of the replicated table that the entry creates, or an empty list if it creates none. */
    private List<Long> ownLeaf(DumpEntry entry) {
        List<Long> own = List.of(entry.address().oid());
        return entry.kind().equals("TABLE") && leavesOf(entry).equals(own) ? own : List.of();
    }

    private List<Long> leavesOf(DumpEntry table) {
        return leavesByTable.getOrDefault(table.address().oid(), List.of());
    }
}

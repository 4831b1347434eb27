package org.pgtandem.internal.target.schema;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.dump.DumpEntry;
import org.pgtandem.internal.source.dump.ObjectAddress;

/**
 * Selects the dump entries that the target lacks for some added tables: the objects that the tables need, and the
 * objects that depend on the tables and so could not be created earlier.
 */
public final class MissingObjects {
    /**
     * The kinds of entry that alter a table's columns. They are skipped for a table that the user has created on the
     * target.
     */
    private static final Set<String> PART_OF_TABLE = Set.of("DEFAULT", "SEQUENCE");

    private final PgConnection source;
    private final PgConnection target;
    private final List<DumpEntry> dump;
    private final Set<Long> replicatedBefore;
    private final Map<Integer, DumpEntry> byId;
    private final Map<Integer, Boolean> absent = new HashMap<>();
    private final Set<Integer> picked = new HashSet<>();

    /**
     * Prepares to select from a dump.
     *
     * @param replicatedBefore the tables that were already replicated. They are never selected, since no copy would
     *     fill them
     */
    public MissingObjects(PgConnection source, PgConnection target, List<DumpEntry> dump, Set<Long> replicatedBefore) {
        this.source = source;
        this.target = target;
        this.dump = dump;
        this.replicatedBefore = replicatedBefore;
        this.byId = dump.stream().collect(Collectors.toMap(DumpEntry::id, entry -> entry));
    }

    /** Returns the entries that the target lacks for the added tables and their ancestors, in the dump's order. */
    public List<DumpEntry> forTables(Set<Long> added, Set<Long> theirAncestors) {
        return forEntries(entry -> entry.kind().equals("TABLE")
                && (added.contains(entry.address().oid())
                        || (theirAncestors.contains(entry.address().oid()) && isAbsent(entry))));
    }

    /** Like {@link #forTables}, for objects of any kind. An object that the target already has is left as it is. */
    public List<DumpEntry> forObjects(Set<ObjectAddress> objects) {
        return forEntries(entry -> objects.contains(entry.address()) && isAbsent(entry));
    }

    private List<DumpEntry> forEntries(Predicate<DumpEntry> wanted) {
        Set<Integer> related = new HashSet<>();
        Set<Integer> presentTables = new HashSet<>();
        for (DumpEntry entry : dump) {
            boolean isTable = entry.kind().equals("TABLE");
            if (wanted.test(entry) || (!isTable && dependsOnAny(entry, related))) {
                related.add(entry.id());
                if (isTable && !isAbsent(entry)) {
                    presentTables.add(entry.id());
                } else if (!PART_OF_TABLE.contains(entry.kind()) || !dependsOnAny(entry, presentTables)) {
                    pick(entry);
                }
            }
        }
        // Comments, grants and the like have no catalog address, so they are selected along with the object that they
        // describe.
        dump.stream()
                .filter(entry -> (!hasAddress(entry) && dependsOnAny(entry, picked)) || givesSequenceToPicked(entry))
                .forEach(entry -> picked.add(entry.id()));
        return dump.stream().filter(entry -> picked.contains(entry.id())).toList();
    }

    /**
     * Returns whether the entry makes a selected table the owner of a sequence. The sequence itself may not be
     * selected: the target has it already if other tables use it too.
     */
    private boolean givesSequenceToPicked(DumpEntry entry) {
        return entry.kind().equals("SEQUENCE OWNED BY")
                && entry.dependencies().stream()
                        .map(byId::get)
                        .filter(Objects::nonNull)
                        .flatMap(sequence -> sequence.dependencies().stream())
                        .anyMatch(id -> picked.contains(id)
                                && Objects.requireNonNull(byId.get(id)).kind().equals("TABLE"));
    }

    private void pick(DumpEntry entry) {
        boolean replicated = entry.kind().equals("TABLE")
                && replicatedBefore.contains(entry.address().oid());
        if (hasAddress(entry) && !replicated && isAbsent(entry) && picked.add(entry.id())) {
            entry.dependencies().stream()
                    .map(byId::get)
                    .filter(Objects::nonNull)
                    .forEach(this::pick);
        }
    }

    private boolean isAbsent(DumpEntry entry) {
        return absent.computeIfAbsent(entry.id(), unused -> !exists(entry));
    }

    /**
     * Returns whether the target has the entry's object. A foreign key counts only if it is as valid as the source's:
     * we add it NOT VALID and validate it later, and its table may have been removed from the subscription in between.
     */
    private boolean exists(DumpEntry entry) {
        ObjectAddress address = entry.address();
        boolean mustBeValid = entry.kind().equals("FK CONSTRAINT")
                && !entry.definition().strip().matches("(?s).*NOT (VALID|ENFORCED);");
        String complete = mustBeValid ? "(SELECT convalidated FROM pg_constraint WHERE oid = objid)" : "objid <> 0";
        Object[] identity = source.query(
                        "SELECT type, object_names, object_args FROM pg_identify_object_as_address(?::oid, ?::oid, 0)",
                        row -> new Object[] {row.text(1), row.textArray(2), row.textArray(3)},
                        address.catalog(),
                        address.oid())
                .get(0);
        try {
            return target.queryBoolean(
                    "SELECT " + complete + " FROM pg_get_object_address(?, ?::text[], ?::text[])", identity);
        } catch (DatabaseException failure) {
            if (failure.hasState("42", DatabaseException.UNDEFINED_SCHEMA)
                    && !failure.hasState(DatabaseException.INSUFFICIENT_PRIVILEGE)) {
                return false;
            }
            throw failure;
        }
    }

    private static boolean hasAddress(DumpEntry entry) {
        return entry.address().catalog() != 0;
    }

    private static boolean dependsOnAny(DumpEntry entry, Set<Integer> ids) {
        return entry.dependencies().stream().anyMatch(ids::contains);
    }
}

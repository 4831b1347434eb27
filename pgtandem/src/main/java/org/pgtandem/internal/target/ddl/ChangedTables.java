package org.pgtandem.internal.target.ddl;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiPredicate;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.GeneratedValues;
import org.pgtandem.internal.source.ddl.RelationInfo;
import org.pgtandem.internal.target.store.StoredTable;

/**
 * The replicated tables that a command changes. Their OIDs on the target are read before the command is replayed, so
 * that they can be found afterwards under any name.
 */
final class ChangedTables {
    private static final String MISSING_VALUES = """
            SELECT attname, coalesce(attmissingval::text, '') FROM pg_attribute
            WHERE attrelid = ?::oid AND attname = ANY (?::name[]) AND attgenerated = ''
            """;

    private final PgConnection target;
    private final DdlCommand command;
    private final List<StoredTable> all;
    private final Map<TargetName, Long> before = new HashMap<>();

    ChangedTables(PgConnection target, DdlCommand command, DdlScope scope) {
        this.target = target;
        this.command = command;
        this.all = scope.replicatedTablesAmong(command.changedRelations());
        if (!all.isEmpty()) {
            target.query(
                            """
                    SELECT nspname, relname, c.oid
                    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY (ARRAY(SELECT to_regclass(unnest(?::text[]))))
                    """,
                            row -> Map.entry(new TargetName(row.text(1), row.text(2)), row.number(3)),
                            all.stream().map(table -> table.targetName().sql()).toList())
                    .forEach(entry -> before.put(entry.getKey(), entry.getValue()));
        }
    }

    List<StoredTable> all() {
        return all;
    }

    List<StoredTable> notReady() {
        return all.stream().filter(table -> !table.isReady()).toList();
    }

    /** Returns the tables that the command rewrote with values which the target might compute differently. */
    List<StoredTable> rewritten() {
        return matching((table, recorded) -> GeneratedValues.needCopying(command, table.layout(), recorded));
    }

    /** Returns the tables into which the command wrote any values, by a rewrite or by adding a column. */
    List<StoredTable> withGeneratedValues() {
        return matching((table, recorded) -> GeneratedValues.exist(table.layout(), recorded));
    }

    /**
     * Returns the table's current name on the target. The trigger's description can have an older name: a command on a
     * type does not lock the tables that use the type, so another transaction may have renamed one and committed first.
     */
    Optional<TargetName> nameOnTarget(StoredTable table) {
        return Optional.ofNullable(before.get(table.targetName()))
                .flatMap(found -> target.queryFirst(
                        "SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ?::oid",
                        row -> new TargetName(row.text(1), row.text(2)),
                        found));
    }

    List<String> sqlNames() {
        return all.stream().map(table -> table.targetName().sql()).toList();
    }

    /** Returns the tables whose older rows have got other values in a new column than they have on the source. */
    List<StoredTable> withOtherMissingValues() {
        if (!command.is("ALTER TABLE", "ALTER TYPE")) {
            return List.of();
        }
        return matching((table, recorded) -> {
            Long oid = before.get(table.targetName());
            List<String> added = GeneratedValues.addedColumns(table.layout(), recorded);
            return oid != null
                    && !added.isEmpty()
                    && target.query(
                                    MISSING_VALUES,
                                    row -> row.text(2)
                                            .equals(recorded.fastDefaults().getOrDefault(row.text(1), "")),
                                    oid,
                                    added)
                            .contains(false);
        });
    }

    private List<StoredTable> matching(BiPredicate<StoredTable, RelationInfo> test) {
        return all.stream()
                .filter(table -> Optional.ofNullable(command.relations().get(table.oid()))
                        .filter(recorded -> test.test(table, recorded))
                        .isPresent())
                .toList();
    }
}

package org.pgtandem.internal.target.ddl;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiPredicate;
import org.pgtandem.internal.mapping.TargetName;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.Tables;
import org.pgtandem.internal.source.ddl.DdlCommand;
import org.pgtandem.internal.source.ddl.GeneratedValues;
import org.pgtandem.internal.source.ddl.RelationInfo;
import org.pgtandem.internal.target.constraints.ViolatedChecks;
import org.pgtandem.internal.target.store.StoredTable;
import org.pgtandem.internal.target.write.TableOwnerSandbox;
import org.pgtandem.internal.target.write.TableStatement;

/**
 * The replicated tables that a command changes. Their OIDs on the target are read before the command is replayed, so
 * that they can be found afterwards under any name.
 */
final class ChangedTables {
    private static final String ADDED_COLUMNS = """
            SELECT attname, coalesce(attmissingval::text, '') FROM pg_attribute
            WHERE attrelid = ?::oid AND attnum > ? AND attgenerated = '' AND NOT attisdropped
            """;

    /**
     * A table on the target before the replay.
     *
     * @param interceptsUpdates whether a trigger, a rule or row security would act on our UPDATE
     */
    private record OnTarget(long oid, long columnCount, boolean interceptsUpdates) {}

    private final PgConnection target;
    private final DdlCommand command;
    private final List<StoredTable> all;
    private final List<String> withBypassedChecks = new ArrayList<>();
    private final Map<TargetName, OnTarget> before = new HashMap<>();

    ChangedTables(PgConnection target, DdlCommand command, DdlScope scope) {
        this.target = target;
        this.command = command;
        this.all = scope.replicatedTablesAmong(command.changedRelations());
        if (!all.isEmpty()) {
            target.query(
                            """
                    SELECT nspname, relname, c.oid, relnatts, relrowsecurity
                        OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled IN ('A', 'R') AND tgname !~ '^pgtandem_fence') OR relhasrules
                    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY (ARRAY(SELECT to_regclass(unnest(?::text[]))))
                    """,
                            row -> Map.entry(
                                    new TargetName(row.text(1), row.text(2)),
                                    new OnTarget(row.number(3), row.number(4), row.flag(5))),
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
                        found.oid()));
    }

    /**
     * Updates the columns that the replay added to the source's values, where the default gave a different value on the
     * target, as {@code now()} does.
     *
     * @return false if the table has to be copied again instead
     */
    boolean correctDefaults(StoredTable table, ViolatedChecks checks) {
        OnTarget found = before.get(table.targetName());
        RelationInfo recorded = command.relations().get(table.oid());
        if (found == null || recorded == null || !command.is("ALTER TABLE", "ALTER TYPE")) {
            return true;
        }
        String assignments = target
                .query(ADDED_COLUMNS, row -> Map.entry(row.text(1), row.text(2)), found.oid(), found.columnCount())
                .stream()
                .filter(added ->
                        !added.getValue().equals(recorded.fastDefaults().getOrDefault(added.getKey(), "")))
                .map(added -> Sql.identifier(added.getKey()) + " = "
                        + recorded.fastDefaultValue(added.getKey())
                                .map(Sql::literal)
                                .orElse("NULL"))
                .collect(joining(", "));
        if (!assignments.isEmpty() && !found.interceptsUpdates()) {
            Table altered = Tables.read(target, found.oid()).orElseThrow();
            TableStatement update = updated -> "UPDATE " + updated.fromItem() + " SET " + assignments;
            if (checks.writeBypassingChecks(
                    altered.name().sql(), () -> TableOwnerSandbox.execute(target, altered, update))) {
                withBypassedChecks.add(altered.name().sql());
            }
        }
        return assignments.isEmpty() || !found.interceptsUpdates();
    }

    /** Returns the SQL names of the tables on which {@link #correctDefaults} had to bypass a constraint. */
    List<String> withBypassedChecks() {
        return withBypassedChecks;
    }

    private List<StoredTable> matching(BiPredicate<StoredTable, RelationInfo> test) {
        return all.stream()
                .filter(table -> Optional.ofNullable(command.relations().get(table.oid()))
                        .filter(recorded -> test.test(table, recorded))
                        .isPresent())
                .toList();
    }
}

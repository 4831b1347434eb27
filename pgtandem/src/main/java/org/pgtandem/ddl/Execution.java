package org.pgtandem.ddl;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.pgtandem.catalog.TableName;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.DatabaseException;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.StoredTable;
import org.pgtandem.state.TableStore;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Carries one command out on the target, with all that must happen first for it to work there as it did on the source. */
final class Execution {
    private static final Logger LOG = LoggerFactory.getLogger(Execution.class);

    /** Commands that change no table, and seldom need its indexes. They are tried without disturbing any copy. */
    private static final Pattern GENTLE =
            Pattern.compile("GRANT|REVOKE|COMMENT|SECURITY LABEL|REFRESH .*|ALTER DEFAULT PRIVILEGES"
                    + "|CREATE (?!(TABLE|INDEX|TRIGGER|RULE|POLICY|SCHEMA|STATISTICS)$).*|SELECT INTO");

    private static final Set<String> ANNOTATIONS = Set.of("COMMENT", "SECURITY LABEL", "ACL", "RULE");
    private static final String[] UNDEFINED = {DatabaseException.UNDEFINED_TABLE, "42704"};
    private static final String[] BAD_ROWS = {"22", "23"};

    private static final String REFERRING = """
            SELECT DISTINCT nspname, relname FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
            WHERE confrelid IN (SELECT to_regclass(name) FROM unnest(?::text[]) name) AND confrelid <> conrelid
            """;

    private final Database target;
    private final Command command;
    private final Reach reach;
    private final Copies copies;
    private final TableStore tables;
    private final PendingSteps steps;
    private final Scripts scripts;
    private final Caller caller;
    private final List<StoredTable> changed;

    Execution(
            Database target,
            Supplier<Database> source,
            StoredSubscription subscription,
            Command command,
            Reach reach,
            Copies copies) {
        this.target = target;
        this.command = command;
        this.reach = reach;
        this.copies = copies;
        this.tables = new TableStore(target, subscription.id());
        this.steps = new PendingSteps(target, subscription.id(), command, copies);
        this.scripts = new Scripts(command, reach, subscription.settings());
        this.caller = new Caller(target, source, subscription.settings(), command.circumstances());
        this.changed = reach.membersAmong(command.touched());
    }

    Outcome run() {
        boolean gentle = GENTLE.matcher(command.tag()).matches();
        if (!gentle) {
            copies.restart(changed.stream().filter(table -> !table.isReady()).toList());
        }
        steps.runEarly(step -> !gentle || (ANNOTATIONS.contains(step.kind()) && !command.is("GRANT", "REVOKE")));
        boolean withRows = !Scripts.fillsView(command) || steps.rowsAreComplete();
        Optional<SqlText> script = scripts.script(withRows);
        List<PendingSteps.Pinned> pinned = gentle ? List.of() : steps.pin();
        emptyRewritten();
        boolean carried = script.isPresent() && execute(script.get());
        steps.putBack(pinned);
        if (!withRows || command.is("REFRESH MATERIALIZED VIEW")) {
            command.relations().values().stream()
                    .filter(view -> view.kind() == 'm' && (carried || reach.has(view.oid())))
                    .forEach(view -> steps.refreshLater(view.name(), !withRows));
        }
        return carried ? Outcome.CARRIED : Outcome.LEFT_OUT;
    }

    /** Call once the tables' new names are stored. */
    void correctValues() {
        copies.empty(rewritten());
        for (StoredTable table : changed) {
            Described now = command.relations().get(table.oid());
            if (now != null && !copies.requeued().contains(table.oid())) {
                MadeValues.correction(target, table, now).ifPresent(caller::runUnderOurSettings);
            }
        }
    }

    /** The tables in which the command made values. Unless we ran it ourselves, they have to be copied again. */
    List<StoredTable> withMadeValues() {
        return changed.stream()
                .filter(table -> Optional.ofNullable(command.relations().get(table.oid()))
                        .filter(now -> MadeValues.exist(table, now))
                        .isPresent())
                .toList();
    }

    /** Rows that will be copied again are not worth rewriting, unless a key to them is checked again as well. */
    private void emptyRewritten() {
        copies.empty(rewritten().stream()
                .filter(table -> referringTo(List.of(table)).isEmpty())
                .toList());
    }

    private List<StoredTable> rewritten() {
        return changed.stream()
                .filter(table -> command.relations().containsKey(table.oid())
                        && MadeValues.needCopying(
                                command,
                                table,
                                requireNonNull(command.relations().get(table.oid()))))
                .toList();
    }

    /** Returns false if it turns out to need what is not replicated. */
    private boolean execute(SqlText script) {
        // From 17 an enum's new value can be used at once if the type is new, but not if either was made in a
        // savepoint.
        boolean recoverable = !command.is("CREATE TYPE", "ALTER TYPE");
        caller.createRolesFor(script);
        while (true) {
            try {
                caller.run(script.text(), recoverable);
                LOG.debug("replayed {}", script);
                return true;
            } catch (DatabaseException failure) {
                if (!recoverable || failure.isPassing()) {
                    throw failure;
                }
                if (!removeObstacle(failure)) {
                    requireUnreplicated(script, failure);
                    return false;
                }
            }
        }
    }

    /** Returns whether anything was done that may let the command through. */
    private boolean removeObstacle(DatabaseException failure) {
        if (!failure.hasState(BAD_ROWS)) {
            return steps.runEarly(step -> true);
        }
        // Until it is ready, a table's rows may be stale or missing. A key between it and a ready one cannot hold.
        return tables.readyVersion().isEmpty()
                && (copies.empty(changed.stream()
                                .filter(table -> !table.isReady())
                                .toList())
                        || copies.empty(changed)
                        || copies.empty(referringTo(changed)));
    }

    /** A key, trigger or policy that needs an unselected table is left out, as in the first copy. */
    private void requireUnreplicated(SqlText script, DatabaseException failure) {
        boolean attaches = script.contains("attach", "partition")
                && command.relations().keySet().stream().anyMatch(oid -> !reach.has(oid));
        boolean losesMore = command.is("CREATE VIEW") || (command.is("ALTER TABLE") && script.contains(","));
        if (!failure.hasState(UNDEFINED) || losesMore || !(attaches || reach.lacksNeeds())) {
            throw failure;
        }
        LOG.warn("left out, because it depends on what is not replicated: {}", script);
    }

    private List<StoredTable> referringTo(List<StoredTable> some) {
        Set<TableName> names = Set.copyOf(target.query(
                REFERRING,
                row -> new TableName(row.text(1), row.text(2)),
                some.stream().map(table -> table.name().sql()).toList()));
        return names.isEmpty()
                ? List.of()
                : tables.all().stream()
                        .filter(table ->
                                names.contains(table.name()) && table.standing() != StoredTable.Standing.JOINING)
                        .toList();
    }
}

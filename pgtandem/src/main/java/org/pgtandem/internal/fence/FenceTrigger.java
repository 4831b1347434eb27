package org.pgtandem.internal.fence;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Sql;

/**
 * One of the fence's triggers, which can be put on any table. The functions that read their names are in {@code
 * functions.sql}.
 *
 * @param action what follows FOR EACH ROW or FOR EACH STATEMENT; for a row filter it takes a query to make
 */
record FenceTrigger(String name, String events, boolean forRows, Supplier<String> action) {
    /** The claim that stands for all that close the whole database, which share their triggers. */
    static final String DATABASE = "database";

    static final String PREFIX = "pgtandem_fence";

    /**
     * The triggers that close a whole table. A selection's are on rows too: a statement on a parent that stays open
     * fires no statement trigger of its partitions, and a foreign key's cascade fires one even if it finds no row.
     *
     * @param discardsLogins whether to drop the rows that login triggers write, rather than let them in
     */
    static List<FenceTrigger> ofTable(String claim, boolean discardsLogins) {
        List<FenceTrigger> guards = new ArrayList<>();
        if (claim.equals(DATABASE)) {
            guards.add(new FenceTrigger(
                    PREFIX,
                    "BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE",
                    false,
                    () -> "EXECUTE FUNCTION pgtandem.fence_writes()"));
        } else {
            Supplier<String> refusal = () -> when(claim, "true") + "pgtandem.fence_selected('table')";
            guards.add(new FenceTrigger(name(claim, "statement"), "BEFORE INSERT OR TRUNCATE", false, refusal));
            guards.add(new FenceTrigger(name(claim, "row"), "AFTER INSERT OR UPDATE OR DELETE", true, refusal));
        }
        if (discardsLogins) {
            guards.add(new FenceTrigger(
                    name(claim, "login"),
                    "BEFORE INSERT OR UPDATE OR DELETE",
                    true,
                    () -> "WHEN (current_query() IS NULL AND pgtandem.fence_discards(" + Sql.literal(claim)
                            + ")) EXECUTE FUNCTION pgtandem.fence_skip_row()"));
        }
        return guards;
    }

    /**
     * The triggers that close a filter's rows. They come AFTER, to see the row as the table's own triggers have left it.
     * The filter is in their conditions, which the server evaluates as whoever writes.
     */
    static List<FenceTrigger> ofRows(String claim, RowCondition filter) {
        // A trigger that an earlier attempt has left, for another filter, must not pass for one of these.
        String prefix = Integer.toHexString(filter.asGiven().hashCode()) + "_";
        String refusal = "pgtandem.fence_selected('this row of table')";
        return List.of(
                new FenceTrigger(
                        name(claim, prefix + "insert"),
                        "AFTER INSERT",
                        true,
                        () -> when(claim, filter.on("new")) + refusal),
                new FenceTrigger(
                        name(claim, prefix + "update"),
                        "AFTER UPDATE",
                        true,
                        () -> when(claim, filter.on("old") + " OR " + filter.on("new")) + refusal),
                new FenceTrigger(
                        name(claim, prefix + "delete"),
                        "AFTER DELETE",
                        true,
                        () -> when(claim, filter.on("old")) + refusal),
                new FenceTrigger(
                        name(claim, prefix + "truncate"),
                        "BEFORE TRUNCATE",
                        false,
                        () -> when(claim, "true") + "pgtandem.fence_truncate(" + Sql.literal(filter.on("new")) + ")"));
    }

    String creation(String table) {
        return "CREATE TRIGGER " + name + " " + events + " ON " + table + " FOR EACH "
                + (forRows ? "ROW " : "STATEMENT ") + action.get() + ";" + enabling(table);
    }

    /** ALWAYS, or a loader that acts as a replica would get past. */
    String enabling(String table) {
        return "ALTER TABLE " + (forRows ? "" : "ONLY ") + table + " ENABLE ALWAYS TRIGGER " + name + ";";
    }

    private static String name(String claim, String suffix) {
        return PREFIX + "_" + claim + "_" + suffix;
    }

    /** CASE keeps the order: our own sessions evaluate no filter, and other rows take no lock. */
    private static String when(String claim, String condition) {
        return "WHEN (CASE WHEN starts_with(current_setting('application_name'), 'pgtandem ') THEN false WHEN "
                + condition + " THEN pgtandem.fence_stops(" + Sql.literal(claim) + ") END) EXECUTE FUNCTION ";
    }
}

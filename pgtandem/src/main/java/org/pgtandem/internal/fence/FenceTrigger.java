package org.pgtandem.internal.fence;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.pgtandem.internal.pg.Sql;

/**
 * The definition of one of the fence's triggers, which can be created on any table. Functions in {@code functions.sql}
 * parse the triggers' names.
 *
 * @param action the SQL after FOR EACH ROW or FOR EACH STATEMENT; computed lazily, because a row filter needs a query
 */
record FenceTrigger(String name, String events, boolean forRows, Supplier<String> action) {
    /** The trigger id shared by all claims for the whole database, which use the same triggers. */
    static final String DATABASE = "database";

    static final String PREFIX = "pgtandem_fence";

    /**
     * Returns the triggers that fence a whole table. A selection needs row triggers too: a statement on an unfenced
     * parent fires no statement triggers on its partitions, and a foreign key's cascade fires a statement trigger even
     * if it finds no row.
     *
     * @param discardsLogins whether to discard the rows that login triggers write, instead of allowing them
     */
    static List<FenceTrigger> ofTable(String claim, boolean discardsLogins) {
        List<FenceTrigger> triggers = new ArrayList<>();
        if (claim.equals(DATABASE)) {
            triggers.add(new FenceTrigger(
                    PREFIX,
                    "BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE",
                    false,
                    () -> "EXECUTE FUNCTION pgtandem.fence_writes()"));
        } else {
            Supplier<String> refusal = () -> when(claim, "true") + "pgtandem.fence_selected('table')";
            triggers.add(new FenceTrigger(name(claim, "statement"), "BEFORE INSERT OR TRUNCATE", false, refusal));
            triggers.add(new FenceTrigger(name(claim, "row"), "AFTER INSERT OR UPDATE OR DELETE", true, refusal));
        }
        if (discardsLogins) {
            triggers.add(new FenceTrigger(
                    name(claim, "login"),
                    "BEFORE INSERT OR UPDATE OR DELETE",
                    true,
                    () -> "WHEN (current_query() IS NULL AND pgtandem.fence_discards(" + Sql.literal(claim)
                            + ")) EXECUTE FUNCTION pgtandem.fence_skip_row()"));
        }
        return triggers;
    }

    /**
     * Returns the triggers that fence the rows matching a filter. They fire AFTER, to see the row as the table's own
     * triggers have left it. The filter is in their WHEN conditions, which the server evaluates as the writing role.
     */
    static List<FenceTrigger> ofRows(String claim, RowCondition filter) {
        // The name includes the filter's hash, so that an earlier attempt's trigger for another filter is not mistaken
        // for one of these.
        String prefix = Integer.toHexString(filter.asGiven().hashCode()) + "_";
        String refusal = "pgtandem.fence_selected('this row of table')";
        return List.of(
                new FenceTrigger(
                        name(claim, prefix + "insert"),
                        "AFTER INSERT",
                        true,
                        () -> when(claim, filter.qualifiedBy("new")) + refusal),
                new FenceTrigger(
                        name(claim, prefix + "update"),
                        "AFTER UPDATE",
                        true,
                        () -> when(claim, filter.qualifiedBy("old") + " OR " + filter.qualifiedBy("new")) + refusal),
                new FenceTrigger(
                        name(claim, prefix + "delete"),
                        "AFTER DELETE",
                        true,
                        () -> when(claim, filter.qualifiedBy("old")) + refusal),
                new FenceTrigger(
                        name(claim, prefix + "truncate"),
                        "BEFORE TRUNCATE",
                        false,
                        () -> when(claim, "true") + "pgtandem.fence_truncate(" + Sql.literal(filter.qualifiedBy("new"))
                                + ")"));
    }

    String createSql(String table) {
        return "CREATE TRIGGER " + name + " " + events + " ON " + table + " FOR EACH "
                + (forRows ? "ROW " : "STATEMENT ") + action.get() + ";" + enableSql(table);
    }

    /**
     * Returns SQL that enables the trigger ALWAYS. Otherwise a session with {@code session_replication_role = replica}
     * would get past it.
     */
    String enableSql(String table) {
        return "ALTER TABLE " + (forRows ? "" : "ONLY ") + table + " ENABLE ALWAYS TRIGGER " + name + ";";
    }

    private static String name(String claim, String suffix) {
        return PREFIX + "_" + claim + "_" + suffix;
    }

    /**
     * Returns the WHEN clause. CASE fixes the order of evaluation, so that our own sessions evaluate no filter, and
     * rows outside the filter take no advisory lock.
     */
    private static String when(String claim, String condition) {
        return "WHEN (CASE WHEN starts_with(current_setting('application_name'), 'pgtandem ') THEN false WHEN "
                + condition + " THEN pgtandem.fence_stops(" + Sql.literal(claim) + ") END) EXECUTE FUNCTION ";
    }
}

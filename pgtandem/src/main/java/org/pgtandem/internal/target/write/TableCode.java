package org.pgtandem.internal.target.write;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.math.BigInteger;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.catalog.ExpressionSettings;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.pg.catalog.UserCode;
import org.pgtandem.internal.util.Lazy;

/**
 * Describes the code that runs when a target table is written: in its checks, indexes, partition keys, generated
 * columns, domains and triggers. An instance is immutable and has no connection, so threads may share it.
 *
 * <p>The table is <em>sandboxed</em> if a role that lacks some of pgtandem's privileges can change that code. A
 * {@link TableOwnerSandbox} then writes the table as its owner. If the owner has all of pgtandem's privileges, the
 * sandbox writes the table as the role that owns the code.
 *
 * <p>The table's expressions run under the source's settings ({@link WriteSettings}). If COPY cannot run under those
 * settings, the table is also sandboxed, but with pgtandem's own role.
 */
public final class TableCode {
    private static final String CATALOG_QUERY = """
            SELECT table_oid, runs, fires, actor, pg_get_userbyid(actor),
                relrowsecurity AND (relforcerowsecurity OR actor <> relowner) OR NOT has_schema_privilege(actor, relnamespace, 'USAGE')
                    OR EXISTS (SELECT FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) needed WHERE NOT has_table_privilege(actor, c.oid, needed)),
                alterable, catalogs, objects, fingerprint::text, computes, (SELECT oid FROM pg_roles WHERE rolname = current_user), current_user
            FROM unnest(?::oid[], ?::text[]) wanted (table_oid, written) JOIN pg_class c ON c.oid = table_oid, LATERAL (
                @REACHED@, watched AS (@WATCHED@)
                SELECT EXISTS (TABLE code) AS runs,
                    EXISTS (SELECT FROM code WHERE catalog IN ('pg_trigger'::regclass, 'pg_rewrite'::regclass)) AS fires,
                    (SELECT role FROM code, unnest(ARRAY[c.relowner, author]) role WHERE @UNTRUSTED_ROLE@ ORDER BY role <> c.relowner, role LIMIT 1) AS actor,
                    bool_or(@UNTRUSTED_OWNER@) AS alterable, array_agg(catalog::text) AS catalogs, array_agg(object::text) AS objects,
                    @FINGERPRINT@ AS fingerprint, @COMPUTES@ AS computes
                FROM watched) found
            """.replace(
                    "@REACHED@",
                    UserCode.reachedFrom(
                            "SELECT 'pg_class'::regclass, table_oid",
                            "adrelid <> table_oid OR adnum <> ALL (written::int2[])"))
            .replace("@COMPUTES@", WriteSettings.DEPEND_ON_SETTINGS)
            .replace("@WATCHED@", NewCodeGuard.WATCHED)
            .replace("@FINGERPRINT@", NewCodeGuard.fingerprintOf("watched"))
            .replace("@UNTRUSTED_ROLE@", UserCode.isUntrusted("role"))
            .replace("@UNTRUSTED_OWNER@", UserCode.isUntrusted("owner"));

    /** The temporary view through which a restricted role writes a table. */
    private static final TableName VIEW = new TableName("pg_temp", "pgtandem_stand_in");

    /**
     * A role as which a table is written.
     *
     * @param restricted whether row security or a missing privilege denies the role access to some of the table
     */
    record Role(long oid, String name, boolean restricted) {}

    /**
     * What the catalog query returns for one table.
     *
     * @param runsUserCode whether writing the table runs users' code
     * @param dependsOnSettings whether an expression could depend on a setting, even if it calls only built-in functions
     * @param hasTriggersOrRules whether some of the code is in triggers or rules
     * @param untrustedRole the less privileged role that must write the table, if there is one
     * @param guard present if there is no such role yet, but a less privileged role could attach code to the table
     */
    private record CatalogInfo(
            Table table,
            boolean runsUserCode,
            boolean dependsOnSettings,
            boolean hasTriggersOrRules,
            Optional<Role> untrustedRole,
            Role ourRole,
            Optional<NewCodeGuard> guard) {
        static CatalogInfo read(Row row, Table table) {
            Optional<Role> untrustedRole =
                    Optional.ofNullable(row.textOrNull(5)).map(name -> new Role(row.number(4), name, row.flag(6)));
            return new CatalogInfo(
                    table,
                    row.flag(2),
                    row.flag(2) || row.flag(11),
                    row.flag(3),
                    untrustedRole,
                    new Role(row.number(12), row.text(13), false),
                    untrustedRole.isEmpty() && row.flag(7)
                            ? Optional.of(new NewCodeGuard(
                                    table, row.textArray(8), row.textArray(9), new BigInteger(row.text(10))))
                            : Optional.empty());
        }
    }

    private final CatalogInfo info;
    private final WriteSettings writeSettings;

    private TableCode(CatalogInfo info, WriteSettings writeSettings) {
        this.info = info;
        this.writeSettings = writeSettings;
    }

    /**
     * Reads from the catalog what code a write to the table runs.
     *
     * @param written the columns for which pgtandem supplies values, so that their defaults never run
     */
    public static TableCode read(PgConnection target, Table table, List<String> written) {
        return requireNonNull(readAll(target, List.of(table), unused -> written).get(table));
    }

    /** Like {@link #read}, for many tables in one round trip. */
    static Map<Table, TableCode> readAll(
            PgConnection target, Collection<Table> tables, Function<Table, List<String>> written) {
        Map<Long, Table> byOid = tables.stream().collect(Collectors.toMap(Table::oid, table -> table));
        List<CatalogInfo> found = target.query(
                CATALOG_QUERY,
                row -> CatalogInfo.read(row, requireNonNull(byOid.get(row.number(1)))),
                tables.stream().map(Table::oid).toList(),
                tables.stream()
                        .map(table -> numbersOf(table, Set.copyOf(written.apply(table))))
                        .toList());
        if (found.size() < byOid.size()) {
            throw Failures.transientFailure("a table on the target was dropped while we were reading its definition");
        }
        Supplier<ExpressionSettings> forOurRole = new Lazy<>(() -> ExpressionSettings.forOurRole(target));
        Supplier<ExpressionSettings> forOthers = new Lazy<>(() -> ExpressionSettings.forUntrustedRole(target));
        Map<Table, TableCode> codes = new HashMap<>();
        for (CatalogInfo each : found) {
            WriteSettings writeSettings = WriteSettings.none(each.table());
            if (each.runsUserCode()) {
                writeSettings = WriteSettings.under(
                        (each.untrustedRole().isPresent() ? forOthers : forOurRole).get(), target, each.table());
            } else if (each.dependsOnSettings()) {
                writeSettings = WriteSettings.under(ExpressionSettings.withoutPath(target), target, each.table());
            }
            codes.put(each.table(), new TableCode(each, writeSettings));
        }
        return codes;
    }

    private static String numbersOf(Table table, Set<String> names) {
        return table.columns().stream()
                .filter(column -> names.contains(column.name()))
                .map(column -> String.valueOf(column.number()))
                .collect(joining(",", "{", "}"));
    }

    /** Returns the sandbox that writes the table through this connection. */
    public TableOwnerSandbox sandbox(PgConnection connection) {
        return new TableOwnerSandbox(connection, this, settings());
    }

    /**
     * Returns the table, with columns whose {@code fromText} is correct under the settings with which the table is
     * written.
     */
    public Table table() {
        return writeSettings.table();
    }

    /** Returns whether only a {@link TableOwnerSandbox} may write to the table, which rules out COPY. */
    public boolean isSandboxed() {
        return info.untrustedRole().isPresent() || writeSettings.needsFunction();
    }

    /**
     * Returns the table under the name that statements for its sandbox must use: its own name, or the view's name if it
     * needs the view.
     */
    Table tableOrView() {
        return needsView() ? table().renamed(VIEW) : table();
    }

    /** Returns whether the role that writes the table cannot access all of its rows directly. */
    boolean needsView() {
        return writingRole().restricted();
    }

    /** Returns whether the table has code, or is sandboxed as if it had. */
    boolean hasCode() {
        return info.runsUserCode() || isSandboxed();
    }

    /** Returns whether some of the code is in triggers or rules. */
    boolean hasTriggersOrRules() {
        return info.hasTriggersOrRules();
    }

    /** Returns whether a role that lacks some of pgtandem's privileges can change the code. */
    boolean isUntrusted() {
        return info.untrustedRole().isPresent();
    }

    /** Returns the role that writes the table if it is sandboxed. */
    Role writingRole() {
        return info.untrustedRole().orElse(info.ourRole());
    }

    ExpressionSettings settings() {
        return writeSettings.settings();
    }

    /** Returns whether writing the table needs settings other than the connection's. */
    boolean needsSettings() {
        return !settings().values().isEmpty();
    }

    Optional<NewCodeGuard> guard() {
        return info.guard();
    }
}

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
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.pgtandem.internal.pg.Failures;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Pipeline;
import org.pgtandem.internal.pg.Row;
import org.pgtandem.internal.pg.SecurityDefiner;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.ExpressionSettings;
import org.pgtandem.internal.pg.catalog.Table;
import org.pgtandem.internal.pg.catalog.UserCode;
import org.pgtandem.internal.pg.storage.UserEventTriggers;
import org.pgtandem.internal.util.Lazy;

/**
 * The code that writing to a target table runs, in its checks, indexes, partition keys, generated columns, domains and
 * triggers; and so the way in which it is written to. Immutable.
 *
 * <p>Code that a role without all our privileges can change confines the table: we then write it through {@link SecurityDefiner},
 * as its owner. If that owner is as good as us, we write it as the role whose code it is.
 *
 * <p>Its expressions run under the source's settings ({@link WriteSettings}). Where COPY cannot run under those, the table
 * is confined to our own role.
 */
public final class TableOwnerSandbox {
    /** For the target's own deferred triggers, which often name functions in {@code public} without saying so. */
    public static final String CODES_PATH = "SET LOCAL search_path = pg_catalog, public, pg_temp";

    private static final String FACTS = """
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

    /** A quick test that spares most tables the long one. A partitioned table's triggers may be its partitions'. */
    private static final String ANY_FIRES = """
            SELECT true FROM pg_class c WHERE oid = ANY (?::oid[]) AND (relkind = 'p'
                OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled IN ('A', 'R') AND @USERS_TRIGGER@))
            """.replace("@USERS_TRIGGER@", UserCode.IS_USERS_TRIGGER);

    private static final String STAND_IN = "pg_temp.pgtandem_stand_in";

    /** @param restricted whether row security or a missing privilege keeps it from some of the table */
    private record Actor(long oid, String name, boolean restricted) {}

    /**
     * @param computes whether an expression could depend on a setting, even if it calls only the server's own functions
     * @param fires whether some of the code is in triggers or rules
     * @param actor the role that writes the table, if that is confined
     * @param guard for a table that is not confined, if such a role could give it code
     */
    private record Facts(
            Table table,
            boolean runs,
            boolean computes,
            boolean fires,
            Optional<Actor> actor,
            Actor ourselves,
            Optional<NewCodeGuard> guard) {
        static Facts read(Row row, Table table) {
            Optional<Actor> actor =
                    Optional.ofNullable(row.textOrNull(5)).map(name -> new Actor(row.number(4), name, row.flag(6)));
            return new Facts(
                    table,
                    row.flag(2),
                    row.flag(2) || row.flag(11),
                    row.flag(3),
                    actor,
                    new Actor(row.number(12), row.text(13), false),
                    actor.isEmpty() && row.flag(7)
                            ? Optional.of(
                                    new NewCodeGuard(table, row.texts(8), row.texts(9), new BigInteger(row.text(10))))
                            : Optional.empty());
        }
    }

    private final PgConnection target;
    private final Facts facts;
    private final WriteSettings expressions;

    /** @param written the columns that get their values from us, so that their defaults never run */
    public TableOwnerSandbox(PgConnection target, Table table, List<String> written) {
        this(
                target,
                requireNonNull(ofAll(target, List.of(table), unused -> written).get(table)));
    }

    private TableOwnerSandbox(PgConnection target, TableOwnerSandbox other) {
        this(target, other.facts, other.expressions);
    }

    private TableOwnerSandbox(PgConnection target, Facts facts, WriteSettings expressions) {
        this.target = target;
        this.facts = facts;
        this.expressions = expressions;
    }

    /** The same for many tables, in one round trip. */
    static Map<Table, TableOwnerSandbox> ofAll(
            PgConnection target, Collection<Table> tables, Function<Table, List<String>> written) {
        Map<Long, Table> byOid = tables.stream().collect(Collectors.toMap(Table::oid, table -> table));
        List<Facts> found = target.query(
                FACTS,
                row -> Facts.read(row, requireNonNull(byOid.get(row.number(1)))),
                tables.stream().map(Table::oid).toList(),
                tables.stream()
                        .map(table -> numbersOf(table, Set.copyOf(written.apply(table))))
                        .toList());
        if (found.size() < byOid.size()) {
            throw Failures.transientFailure("a table on the target was dropped while we were reading its definition");
        }
        Supplier<ExpressionSettings> forOurRole = new Lazy<>(() -> ExpressionSettings.forOurRole(target));
        Supplier<ExpressionSettings> forOthers = new Lazy<>(() -> ExpressionSettings.forUntrustedRole(target));
        Map<Table, TableOwnerSandbox> codes = new HashMap<>();
        for (Facts each : found) {
            WriteSettings expressions = WriteSettings.none(each.table());
            if (each.runs()) {
                expressions = WriteSettings.under(
                        (each.actor().isPresent() ? forOthers : forOurRole).get(), target, each.table());
            } else if (each.computes()) {
                expressions = WriteSettings.under(ExpressionSettings.withoutPath(target), target, each.table());
            }
            codes.put(each.table(), new TableOwnerSandbox(target, each, expressions));
        }
        return codes;
    }

    private static String numbersOf(Table table, Set<String> names) {
        return table.columns().stream()
                .filter(column -> names.contains(column.name()))
                .map(column -> String.valueOf(column.number()))
                .collect(joining(",", "{", "}"));
    }

    /** The same, for writing through another connection. */
    public TableOwnerSandbox on(PgConnection connection) {
        return new TableOwnerSandbox(connection, this);
    }

    /** Runs an UPDATE or a DELETE. Even without triggers, planning the latter can call the functions of an index or a partition key. */
    public static void execute(PgConnection target, Table table, String statement) {
        TableOwnerSandbox code =
                requireNonNull(lockedAndRead(target, List.of(table)).get(table));
        code.under(code.expressions.settings().forConstantsIn(statement)).change(statement);
    }

    /** Runs a TRUNCATE of these tables, for which only triggers count. */
    static void truncate(PgConnection target, List<Table> tables, String statement) {
        target.execute(NewCodeGuard.lockOf(tables));
        if (!target.queryBoolean(ANY_FIRES, tables.stream().map(Table::oid).toList())) {
            target.execute(statement);
            return;
        }
        List<TableOwnerSandbox> firing = lockedAndRead(target, tables).values().stream()
                .filter(code -> code.facts.fires())
                .toList();
        firing.stream()
                .filter(code -> code.facts.actor().isPresent())
                .findFirst()
                .or(() -> firing.stream().findFirst())
                .ifPresentOrElse(code -> code.change(statement), () -> target.execute(statement));
    }

    private static Map<Table, TableOwnerSandbox> lockedAndRead(PgConnection target, List<Table> tables) {
        target.execute(NewCodeGuard.lockOf(tables));
        return ofAll(target, tables, table -> List.copyOf(table.columnsByName().keySet()));
    }

    /** Whether it has code, or is written as if it had. */
    boolean exists() {
        return facts.runs() || isConfined();
    }

    /** Whether writing needs other settings than the connection's, so that a COPY must run {@link #around}. */
    boolean needsSettings() {
        return !expressions.settings().values().isEmpty();
    }

    /** The table, with columns whose {@code fromText} holds under the settings in which it is written. */
    public Table table() {
        return expressions.table();
    }

    private TableOwnerSandbox under(ExpressionSettings settings) {
        return new TableOwnerSandbox(target, facts, new WriteSettings(table(), settings, expressions.needsFunction()));
    }

    /** If so, nothing may write to the table but {@link #change}, and that rules out COPY. */
    public boolean isConfined() {
        return facts.actor().isPresent() || expressions.needsFunction();
    }

    Optional<NewCodeGuard> guard() {
        return facts.guard();
    }

    /** Whether the table has been altered since, so that it may have to be confined. If not, the transaction keeps it so. */
    boolean isStale() {
        return facts.guard().filter(guard -> !guard.holds(target)).isPresent();
    }

    /** For a long COPY, to call in its transaction before it begins. */
    public void requireCurrent(List<String> written) {
        if (isStale()
                && new TableOwnerSandbox(target, facts.table(), written)
                        .facts
                        .actor()
                        .isPresent()) {
            throw Failures.transientFailure(
                    "table " + facts.table().name() + " on the target was given code while we were writing it");
        }
    }

    /** Runs a COPY into a table that is not confined. */
    public <T> T around(Supplier<T> work) {
        if (!needsSettings()) {
            return work.get();
        }
        target.execute(expressions.settings().enter());
        T result = work.get();
        target.execute(ExpressionSettings.LEAVE);
        return result;
    }

    /** Returns the number of rows changed. */
    public long change(String sql, Object... columns) {
        return isConfined()
                ? call(sql, columns, false, row -> row.number(1)).get(0)
                : around(() -> target.update(sql, columns));
    }

    void change(Pipeline pipeline, String sql, long expected, LongConsumer onOtherCount, Object[] columns) {
        if (!needsSettings() && !isConfined()) {
            pipeline.addExpecting(expected, sql, onOtherCount, columns);
        } else if (isConfined()) {
            long count = on(pipeline.direct()).change(sql, columns);
            if (count != expected) {
                onOtherCount.accept(count);
            }
        } else {
            pipeline.add(expressions.settings().enter());
            pipeline.addExpecting(expected, sql, onOtherCount, columns);
            pipeline.add(ExpressionSettings.LEAVE);
        }
    }

    <T> List<T> locate(String sql, Object[] columns, Function<Row, T> reader) {
        TableOwnerSandbox exact = under(expressions.settings().withExactText());
        return isConfined()
                ? exact.call(sql, columns, true, reader)
                : exact.around(() -> target.query(sql, reader, columns));
    }

    private <T> List<T> call(String sql, Object[] columns, boolean returnsRows, Function<Row, T> reader) {
        Actor actor = facts.actor().orElse(facts.ourselves());
        Map<String, String> settings = expressions.settings().values();
        Table table = facts.table();
        SecurityDefiner role = new SecurityDefiner(target, actor.name());
        if (!actor.restricted() || sql.startsWith("TRUNCATE")) {
            return role.call(actor.oid(), sql, columns, settings, returnsRows, reader);
        }
        // A view reaches its table with the rights of whoever made it, while the table's code still runs as the actor.
        // It cannot stay, or it would keep the table from being altered.
        UserEventTriggers.executeUnseen(
                target,
                "CREATE VIEW " + STAND_IN + " AS SELECT tableoid, ctid, * FROM " + table.rows() + "; GRANT ALL ON "
                        + STAND_IN + " TO " + Sql.identifier(actor.name()));
        String name = table.name().sql();
        String throughView = Pattern.compile(Pattern.quote(name) + "|\"[^\"]*\"|'[^']*'")
                .matcher(sql)
                .replaceAll(found -> found.group().equals(name) ? STAND_IN : "$0");
        List<T> results = role.call(actor.oid(), throughView, columns, settings, returnsRows, reader);
        UserEventTriggers.executeUnseen(target, "DROP VIEW " + STAND_IN);
        return results;
    }
}

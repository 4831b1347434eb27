package org.pgtandem.internal.schema;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.pgtandem.internal.pg.DatabaseException;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.target.schema.SchemaObjects;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Servers;

/**
 * The differ's SQL on a real server. {@code -Ddiffer.seeds=N} tries more seeds, {@code -Ddiffer.first=N} others, and
 * {@code -Ddiffer.changes=N} longer histories.
 */
class DifferTest {
    private final List<Db> databases = new ArrayList<>();
    private final List<PgConnection> connections = new ArrayList<>();
    private final List<String> history = new ArrayList<>();

    @AfterEach
    void close() {
        connections.forEach(PgConnection::close);
        databases.forEach(Db::drop);
    }

    static Stream<Arguments> seeds() {
        long first = Long.getLong("differ.first", 1);
        return LongStream.range(first, first + Long.getLong("differ.seeds", 8))
                .mapToObj(seed -> Arguments.of(seed, seed % 4 == 0 ? Servers.OLDEST_SOURCE : Servers.NEWEST_SOURCE));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void itsSqlTurnsOneRandomSchemaIntoAnotherAndKeepsTheRows(long seed, Servers server) {
        RandomDdl ddl = new RandomDdl(seed);
        List<String> first = Stream.concat(ddl.creations(150).stream(), ddl.changes(40).stream())
                .toList();
        List<String> changes = ddl.changes(Integer.getInteger("differ.changes", seed % 3 == 0 ? 25 : 120));
        assertTargetFollows(server, first, changes, seed % 2 == 1);
    }

    static Stream<Arguments> examples() {
        return SchemaChanges.EXAMPLES.stream()
                .flatMap(example -> Stream.of(Arguments.of(example, false), Arguments.of(example, true)));
    }

    @ParameterizedTest
    @MethodSource("examples")
    void itsSqlMakesAChangeAtOnceOrThroughARelaxedSchema(SchemaChanges.Example example, boolean relaxesFirst) {
        assertTargetFollows(Servers.NEWEST_SOURCE, List.of(example.schema()), List.of(example.change()), relaxesFirst);
        assertThat(history).as("what the source accepted").contains(example.schema(), example.change());
    }

    @Test
    void aColumnOfAnEmptyTableGetsATypeToWhichThereIsNoCast() {
        PgConnection connection = create(Servers.NEWEST_SOURCE, List.of("CREATE TABLE t (a date)"));
        SchemaModel before = read(connection);
        connection.execute("ALTER TABLE public.t ALTER a TYPE int USING 1");
        SchemaModel after = read(connection);
        connection.execute("ALTER TABLE public.t ALTER a TYPE date USING NULL");

        Differ.diff(before, after, before.roots().stream().map(SchemaObject::id).collect(toSet()))
                .statements()
                .forEach(statement -> connection.execute(statement.sql()));

        assertThat(read(connection).all()).containsExactlyElementsOf(after.all());
    }

    @Test
    void whatOnlyTheTargetHasIsAnObstacleAndOtherwiseLeftAlone() {
        List<String> schema = List.of("CREATE TABLE t (id int, a int, b int)", "CREATE INDEX by_id ON t (id)");
        PgConnection source = create(Servers.NEWEST_SOURCE, schema);
        PgConnection target = create(Servers.NEWEST_SOURCE, schema);
        SchemaModel base = stored(read(source));
        Map<ObjectId, ObjectId> roots = matchRoots(source, target);
        target.execute(
                "CREATE VIEW public.report AS SELECT a FROM public.t; CREATE INDEX own ON public.t (b); DROP INDEX public.by_id; ALTER TABLE public.t ALTER id TYPE bigint");

        source.execute("ALTER TABLE public.t RENAME a TO c; ALTER TABLE public.t ALTER id SET NOT NULL");
        Rebase harmless = new Rebase(base, read(source), read(target), roots);
        Differ.Plan plan = Differ.diff(harmless.current(), harmless.wanted(), Set.of());
        assertThat(plan.obstacles()).isEmpty();
        assertThat(plan.statements())
                .extracting(SchemaStatement::sql)
                .containsExactly(
                        "ALTER TABLE \"public\".\"t\" RENAME COLUMN \"a\" TO \"c\"",
                        "ALTER TABLE \"public\".\"t\" ADD CONSTRAINT \"t_id_not_null\" NOT NULL \"id\"");

        source.execute("ALTER TABLE public.t DROP b, ALTER c TYPE bigint");
        Rebase harmful = new Rebase(base, read(source), read(target), roots);
        assertThat(Differ.diff(harmful.current(), harmful.wanted(), Set.of()).obstacles())
                .extracting(obstacle -> obstacle.description() + ": " + obstacle.remedy())
                .containsExactly(
                        "view public.report: DROP VIEW \"public\".\"report\"",
                        "index public.own: DROP INDEX \"public\".\"own\"");
    }

    /** Makes the changes that a source accepts, has a target follow them, and compares the two. */
    private void assertTargetFollows(Servers server, List<String> first, List<String> changes, boolean relaxesFirst) {
        PgConnection source = create(server, first);
        // The same history gives the target the same schema, with other OIDs.
        PgConnection target = create(server, first);
        SchemaModel base = stored(read(source));
        Map<ObjectId, ObjectId> roots = matchRoots(source, target);
        Map<ObjectId, String> files = filesOf(source, base);
        history.add("-- changes");
        changes.stream().filter(sql -> tryRun(source, sql)).forEach(history::add);
        SchemaModel after = read(source);
        Map<ObjectId, String> queries = new HashMap<>();
        for (Map.Entry<ObjectId, String> table : filesOf(source, after).entrySet()) {
            if (files.containsKey(table.getKey())) {
                boolean isRewritten = !table.getValue().equals(files.get(table.getKey()));
                queries.put(table.getKey(), rowQuery(table.getKey(), base, after, isRewritten));
            }
        }

        if (relaxesFirst) {
            Rebase early = new Rebase(base, after, read(target), roots);
            SchemaModel relaxed = Relaxation.between(early.current(), early.wanted());
            run(target, early.current(), relaxed);
            roots = matchRoots(relaxed, read(target));
            base = stored(relaxed);
        }
        Rebase rebase = new Rebase(base, after, read(target), roots);
        run(target, rebase.current(), rebase.wanted());

        assertThat(statementsOf(databases.get(1)))
                .as("%s", String.join(";\n", history))
                .containsExactlyInAnyOrderElementsOf(statementsOf(databases.get(0)));
        queries.values()
                .forEach(query -> assertThat(target.queryString(query))
                        .as("%s", String.join(";\n", history))
                        .isEqualTo(source.queryString(query)));
    }

    private PgConnection create(Servers server, List<String> statements) {
        Db db = Db.create(server.get(), "");
        databases.add(db);
        PgConnection connection = PgConnection.open(Endpoint.parse(Side.TARGET, db.uri(), Map.of()), "test");
        connections.add(connection);
        Stream.of("CREATE ROLE ann", "CREATE ROLE bob").forEach(sql -> tryRun(connection, sql));
        history.clear();
        statements.stream().filter(sql -> tryRun(connection, sql)).forEach(history::add);
        return connection;
    }

    private static boolean tryRun(PgConnection connection, String sql) {
        try {
            connection.execute("SET LOCAL search_path = public, s1, s2;" + sql);
            return true;
        } catch (DatabaseException refused) {
            return false;
        }
    }

    private void run(PgConnection target, SchemaModel before, SchemaModel after) {
        Differ.Plan plan = Differ.diff(before, after, Set.of());
        history.add("-- plan");
        assertThat(plan.obstacles()).as("%s", String.join(";\n", history)).isEmpty();
        for (SchemaStatement statement : plan.statements()) {
            history.add(statement.sql());
            try {
                target.execute("SET LOCAL check_function_bodies = off;" + statement.sql());
            } catch (DatabaseException failure) {
                throw new AssertionError(String.join(";\n", history) + "\n" + failure.explanation());
            }
        }
    }

    private static SchemaModel read(PgConnection connection) {
        return ModelReader.read(
                connection,
                SchemaObjects.list(connection).stream()
                        .map(SchemaObjects.ListedObject::asRoot)
                        .toList());
    }

    /** Returns what the product stores of a model, which is neither texts nor dependencies. */
    private static SchemaModel stored(SchemaModel model) {
        return model.map(object -> object.withDependencies(Set.of())
                .withProperties(object.properties().entrySet().stream()
                        .collect(toMap(
                                Map.Entry::getKey,
                                each -> new Property("", each.getValue().token())))));
    }

    private static Map<ObjectId, ObjectId> matchRoots(PgConnection source, PgConnection target) {
        return matchRoots(read(source), read(target));
    }

    private static Map<ObjectId, ObjectId> matchRoots(SchemaModel source, SchemaModel target) {
        Map<String, ObjectId> byName = target.roots().stream().collect(toMap(target::designation, SchemaObject::id));
        return source.roots().stream()
                .filter(root -> byName.containsKey(source.designation(root)))
                .collect(toMap(SchemaObject::id, root -> byName.get(source.designation(root))));
    }

    /** Returns the file of each table, which changes when the table is rewritten. */
    private static Map<ObjectId, String> filesOf(PgConnection connection, SchemaModel model) {
        return model.roots().stream()
                .filter(root -> root.kind() == Kind.TABLE)
                .collect(toMap(
                        SchemaObject::id,
                        table -> connection.queryString("SELECT relfilenode FROM pg_class WHERE oid = "
                                + table.id().oid())));
    }

    /**
     * Returns a query for a table's rows. A rewrite erases from the catalog what the older rows got in a new column, so
     * the product copies such a table again, and such a column is left out here.
     */
    private static String rowQuery(ObjectId table, SchemaModel before, SchemaModel after, boolean isRewritten) {
        List<String> unknown = after.partsOf(table, Kind.COLUMN).stream()
                .filter(column -> isRewritten && !before.contains(column.id()) && !column.has(Property.MISSING_VALUE))
                .map(SchemaObject::name)
                .toList();
        return "SELECT coalesce(string_agg((to_jsonb(r) - " + Sql.array(unknown) + ")::text, ' '), '') FROM ONLY "
                + after.get(table).sqlName() + " r";
    }

    /** The name of an inherited NOT NULL constraint follows from the order of the statements, and is left out. */
    private static List<String> statementsOf(Db db) {
        return Stream.of(db.dump()
                        .replaceAll(" CONSTRAINT (\"[^\"]+\"|\\S+) NOT NULL", " NOT NULL")
                        .split("\n\n+", -1))
                .map(DifferTest::withSortedGrants)
                .toList();
    }

    /** An object's privileges are dumped in the order in which they were first granted, which means nothing. */
    private static String withSortedGrants(String statements) {
        return statements.matches("(?s)(GRANT|REVOKE|ALTER DEFAULT PRIVILEGES) .*")
                ? statements.lines().sorted().collect(joining("\n"))
                : statements;
    }
}

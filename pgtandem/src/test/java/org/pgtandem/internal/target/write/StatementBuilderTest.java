package org.pgtandem.internal.target.write;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.lifecycle.AfterContainer;
import net.jqwik.api.lifecycle.BeforeContainer;
import org.pgtandem.internal.pg.BinaryType;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.pg.catalog.Column;
import org.pgtandem.internal.pg.catalog.Table;

/** The statements run on a server, since only their effect shows that each name and parameter is where it belongs. */
@SuppressWarnings("NullAway.Init")
class StatementBuilderTest {
    /** A type, and three different values as the server prints them. */
    record Type(String sql, List<String> values) {}

    private static final Type IDENTITY = new Type("bigint GENERATED ALWAYS AS IDENTITY", List.of("7", "8", "9"));

    private static final List<Type> KEY_TYPES = List.of(
            IDENTITY,
            new Type("character(3)", List.of("a  ", "abc", "'? ")),
            new Type("bit(3)", List.of("101", "100", "111")),
            new Type("numeric(5,2)", List.of("1.50", "-2.00", "NaN")),
            new Type("text[]", List.of("{a,NULL}", "{}", "{\"b c\"}")),
            new Type("public.\"mo\"\"od?\"", List.of("sad", "o'k", "?")));

    private static final List<Type> OTHER_TYPES = List.of(
            new Type("json", List.of("{\"a\":  1}", "null", "\"?\"")),
            new Type("point", List.of("(1,2)", "(3,4)", "(5,6)")),
            new Type("\"char\"", List.of("a", "b", "c")),
            new Type("public.\"pa ir\"", List.of("(1,a)", "(,)", "(2,\"b c\")")));

    private static ScratchDatabase database;

    @BeforeContainer
    static void createTypes() {
        database = new ScratchDatabase();
        database.connection().execute("""
                CREATE TYPE public."mo""od?" AS ENUM ('sad', 'o''k', '?'); CREATE TYPE public."pa ir" AS (a int, b text);
                """);
    }

    @AfterContainer
    static void dropDatabase() {
        database.close();
    }

    /** The table's first two columns are its key. Row n has the nth value of each column's type. */
    @Property(tries = 40, seed = "1")
    void statementsChangeTheRightRowsAndColumns(
            @ForAll("names") List<String> names,
            @ForAll("types") List<Type> types,
            @ForAll boolean hasIndex,
            @ForAll boolean asBytes) {
        PgConnection target = database.connection();
        target.runAndRollBack(() -> {
            Table table = create(names, types);
            List<Column> all = table.columns();
            List<Column> key = all.subList(0, 2);
            List<Type> keyTypes = types.subList(0, 2);
            // A probe wraps each value in an array, so it is never used for a key that is an array itself.
            boolean probes =
                    hasIndex && keyTypes.stream().noneMatch(type -> type.sql().endsWith("[]"));
            // Any encoding but UTF8 makes the values travel as bytes, and these are all ASCII.
            StatementBuilder statements =
                    new StatementBuilder(table, asBytes ? "LATIN1" : "UTF8", false, probes, false);
            BinaryType element = asBytes ? BinaryType.BYTEA : BinaryType.TEXT;

            target.update(statements.insert(all), arrays(element, types, 0, 1).toArray());
            assertThat(rowsOf(table)).containsExactlyInAnyOrder(row(types, 0), row(types, 1));

            List<Object> keyOfSecond = new ArrayList<>(List.of(1));
            keyOfSecond.addAll(arrays(element, keyTypes, 1));
            List<Object> wholeSecond = new ArrayList<>(List.of(1));
            wholeSecond.addAll(arrays(element, types, 1));
            assertThat(target.query(statements.locateByKey(key), row -> row.text(3), keyOfSecond.toArray()))
                    .containsExactly("(0,2)");
            assertThat(target.query(statements.locate(all, -1), row -> row.text(3), wholeSecond.toArray()))
                    .containsExactly("(0,2)");

            // The last column is not assigned, as if it held an unchanged TOAST value.
            List<Object> parameters = new ArrayList<>(arrays(element, keyTypes, 0));
            parameters.addAll(arrays(element, types.subList(0, 4), 2));
            target.update(statements.update(key, all.subList(0, 4)), parameters.toArray());
            List<String> updated = new ArrayList<>(row(types, 2));
            updated.set(4, types.get(4).values().get(0));
            assertThat(rowsOf(table)).containsExactlyInAnyOrder(updated, row(types, 1));

            target.update(
                    statements.delete(key), arrays(element, keyTypes, 0, 1).toArray());
            assertThat(rowsOf(table)).containsExactly(updated);
        });
    }

    @Example
    void aRowMustMatchInEveryKeyColumn() {
        PgConnection target = database.connection();
        target.runAndRollBack(() -> {
            target.execute(
                    "CREATE TABLE public.t (a int, b int, PRIMARY KEY (a, b)); INSERT INTO public.t VALUES (1, 1), (1, 2), (2, 1), (2, 2)");
            Table table = database.table("t");
            List<Type> key = List.of(new Type("int", List.of("1")), new Type("int", List.of("2")));
            target.update(
                    new StatementBuilder(table, "UTF8", false, true, false).delete(table.columns()),
                    arrays(BinaryType.TEXT, key, 0).toArray());
            assertThat(rowsOf(table))
                    .containsExactlyInAnyOrder(List.of("1", "1"), List.of("2", "1"), List.of("2", "2"));
        });
    }

    @Example
    void aConfinedStatementTakesItsArraysAsTheRowsOfOneParameter() {
        PgConnection target = database.connection();
        target.runAndRollBack(() -> {
            target.execute("CREATE TABLE public.t (a int PRIMARY KEY, b text); INSERT INTO public.t VALUES (1), (2)");
            Table table = database.table("t");
            String update = new StatementBuilder(table, "UTF8", true, false, false)
                    .update(table.columns().subList(0, 1), table.columns().subList(1, 2));
            target.execute("PREPARE confined (text[]) AS " + update + "; EXECUTE confined ('{{2,1},{two,one}}')");
            assertThat(rowsOf(table)).containsExactlyInAnyOrder(List.of("1", "one"), List.of("2", "two"));
        });
    }

    /** A table's name and those of five columns, among them the aliases that the statements use. */
    @Provide
    Arbitrary<List<String>> names() {
        return Arbitraries.of(
                        "t", "v", "v0", "v1", "number", "gone", "wanted", "image", "select", "A b", "a\"b", "it's", "?",
                        "$1", "a;--", "\\", "é.x")
                .list()
                .uniqueElements()
                .ofSize(6);
    }

    @Provide
    Arbitrary<List<Type>> types() {
        List<Type> any = Stream.concat(KEY_TYPES.stream(), OTHER_TYPES.stream()).toList();
        return Arbitraries.of(KEY_TYPES)
                .list()
                .ofSize(2)
                .flatMap(key -> Arbitraries.of(any)
                        .list()
                        .ofSize(3)
                        .map(others ->
                                Stream.concat(key.stream(), others.stream()).toList()));
    }

    private static Table create(List<String> names, List<Type> types) {
        String columns = IntStream.range(0, types.size())
                .mapToObj(index -> Sql.identifier(names.get(index + 1)) + " "
                        + types.get(index).sql())
                .collect(joining(", "));
        database.connection()
                .execute("CREATE TABLE public." + Sql.identifier(names.get(0)) + " (" + columns + ", PRIMARY KEY ("
                        + Sql.identifiers(names.subList(1, 3)) + "))");
        return database.table(names.get(0));
    }

    /** One array for each type, with its values in these rows. */
    private static List<ColumnArray> arrays(BinaryType element, List<Type> types, int... rows) {
        List<ColumnArray> arrays = new ArrayList<>();
        for (Type type : types) {
            ColumnArray array = new ColumnArray(element);
            for (int row : rows) {
                array.add(Changes.tuple(type.values()), row);
            }
            arrays.add(array);
        }
        return arrays;
    }

    private static List<String> row(List<Type> types, int row) {
        return types.stream().map(type -> type.values().get(row)).toList();
    }

    private static List<List<String>> rowsOf(Table table) {
        return database.connection()
                .queryUnprepared(
                        "SELECT * FROM " + table.name().sql(),
                        row -> IntStream.rangeClosed(1, table.columns().size())
                                .mapToObj(row::text)
                                .toList());
    }
}

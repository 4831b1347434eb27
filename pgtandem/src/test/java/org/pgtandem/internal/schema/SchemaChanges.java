package org.pgtandem.internal.schema;

import java.util.List;

/** Changes that {@link RandomDdl} makes seldom or never. */
final class SchemaChanges {
    /** A script that creates a schema, and one that changes it. */
    record Example(String title, String schema, String change) {
        @Override
        public String toString() {
            return title;
        }
    }

    static final List<Example> EXAMPLES = List.of(
            new Example(
                    "storage goes back to that of the type",
                    "CREATE TABLE t (a inet, b text); ALTER TABLE t ALTER a SET STORAGE PLAIN",
                    "ALTER TABLE t ALTER a SET STORAGE MAIN, ALTER b SET STORAGE EXTERNAL"),
            new Example("statistics and collations are renamed and moved", """
                CREATE SCHEMA s1; CREATE TABLE t (a int, b int); CREATE STATISTICS s1.x ON a, b FROM t;
                CREATE STATISTICS s1.y ON a, b FROM t; CREATE COLLATION s1.c FROM "C"
                """, """
                ALTER SCHEMA s1 RENAME TO "user"; DROP STATISTICS "user".y; ALTER STATISTICS "user".x RENAME TO y;
                CREATE SCHEMA s2; ALTER COLLATION "user".c SET SCHEMA s2
                """),
            new Example(
                    "a type is renamed under a dropped routine and operator",
                    """
                CREATE TYPE e AS ENUM (); CREATE FUNCTION f(e, e) RETURNS int LANGUAGE sql AS 'SELECT 1';
                CREATE OPERATOR + (leftarg = e, rightarg = e, function = f)
                """,
                    "DROP FUNCTION f CASCADE; ALTER TYPE e RENAME TO \"order\""),
            new Example(
                    "a column and the column that it generates part ways",
                    "CREATE TABLE t (a int, b int, g int GENERATED ALWAYS AS (a + b) STORED); INSERT INTO t VALUES (1, 2)",
                    "ALTER TABLE t ALTER g DROP EXPRESSION; ALTER TABLE t ALTER a TYPE text, DROP b"),
            new Example("a partition is changed while it is detached", """
                CREATE TABLE p (id int PRIMARY KEY, a int) PARTITION BY LIST (id); CREATE TABLE k PARTITION OF p DEFAULT;
                CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
                CREATE TRIGGER x AFTER UPDATE ON p FOR EACH ROW EXECUTE FUNCTION fire(); INSERT INTO p VALUES (1, 2)
                """, """
                ALTER TABLE p DETACH PARTITION k; ALTER TABLE k RENAME a TO b; ALTER TABLE p DROP a, ADD b int;
                ALTER TABLE p ATTACH PARTITION k DEFAULT
                """),
            new Example(
                    "partitions of referenced tables are dropped",
                    """
                CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE k PARTITION OF p DEFAULT;
                CREATE TABLE t (id int REFERENCES p); CREATE TABLE q (id int PRIMARY KEY REFERENCES q) PARTITION BY LIST (id);
                CREATE TABLE l PARTITION OF q DEFAULT
                """,
                    "ALTER TABLE p DETACH PARTITION k; DROP TABLE k, q"),
            new Example(
                    "a parent gets columns that its child has",
                    "CREATE TABLE t (a int NOT NULL); CREATE TABLE k (b int) INHERITS (t); INSERT INTO k VALUES (1, 2)",
                    """
                ALTER TABLE k ALTER b TYPE bigint, ADD c text DEFAULT 'c', ALTER a SET NOT NULL;
                ALTER TABLE t ADD b bigint, ADD c text
                """),
            new Example(
                    "a table leaves the first of two parents",
                    "CREATE TABLE t (a int); CREATE TABLE u (b int); CREATE TABLE k () INHERITS (t, u); INSERT INTO k VALUES (1, 2)",
                    "ALTER TABLE k NO INHERIT t; ALTER TABLE k RENAME a TO c; ALTER TABLE u RENAME b TO a"),
            new Example(
                    "a parent drops a column that its child keeps",
                    "CREATE TABLE t (a int, b int); CREATE TABLE k () INHERITS (t); INSERT INTO k VALUES (1, 2)",
                    "ALTER TABLE ONLY t DROP a; ALTER TABLE k RENAME a TO c; ALTER TABLE t RENAME b TO a"),
            new Example(
                    "a parent drops a column and adds it again, while its child keeps it",
                    "CREATE TABLE t (a int, b int); CREATE TABLE k () INHERITS (t); INSERT INTO k VALUES (1, 2)",
                    "ALTER TABLE ONLY t DROP a; ALTER TABLE t ADD a int"),
            new Example(
                    "an index uses a function that the table's owner may no longer run",
                    "CREATE TABLE t (a int); ALTER TABLE t OWNER TO ann; INSERT INTO t VALUES (1)",
                    """
                    CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
                    CREATE INDEX ON t (f(a)); REVOKE ALL ON FUNCTION f FROM PUBLIC
                    """),
            new Example(
                    "an index is created again on a column that has taken the name",
                    "CREATE TABLE t (a int, b int); CREATE INDEX x ON t (a); INSERT INTO t VALUES (1, 2)",
                    "DROP INDEX x; ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; CREATE INDEX x ON t (a)"),
            new Example(
                    "a table is dropped after the column of its row type has changed",
                    "CREATE TABLE u (a int PRIMARY KEY); CREATE TABLE t (r u)",
                    "ALTER TABLE t ALTER r TYPE text; DROP TABLE u; CREATE TABLE u (b int PRIMARY KEY)"),
            new Example(
                    "an owner gives up a privilege",
                    "CREATE TABLE t (); CREATE TABLE u (); ALTER TABLE u OWNER TO ann; REVOKE DELETE ON u FROM ann",
                    "ALTER TABLE t OWNER TO bob; REVOKE SELECT ON t FROM bob; GRANT DELETE ON u TO ann"));

    private SchemaChanges() {}
}

package org.pgtandem.internal.schema;

import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Random DDL on a small set of names, so that objects often depend on each other and take each other's names. The server
 * refuses many of the statements. A placeholder stands for the same name throughout a statement.
 */
public final class RandomDdl {
    private static final Pattern PLACEHOLDER = Pattern.compile("<(\\w+?)\\d?>");

    private static final Map<String, List<String>> CHOICES = Map.ofEntries(
            Map.entry("t", List.of("t1", "t2", "t3", "\"T 4\"", "p1", "p2", "k1", "k2")),
            Map.entry("p", List.of("p1", "p2")),
            Map.entry("k", List.of("k1", "k2", "t3")),
            Map.entry("c", List.of("a", "b", "c", "\"D d\"")),
            Map.entry("v", List.of("v1", "v2")),
            Map.entry("r", List.of("t1", "t2", "v1", "p1")),
            Map.entry("x", List.of("x1", "x2", "x3")),
            Map.entry("e", List.of("e1", "e2")),
            Map.entry("f", List.of("f1", "f2")),
            Map.entry("q", List.of("q1", "q2")),
            Map.entry("s", List.of("s1", "s2", "public")),
            Map.entry("n", List.of("1", "2", "3", "4")),
            Map.entry("role", List.of("ann", "bob")),
            Map.entry(
                    "type",
                    List.of("int", "bigint", "text", "varchar(20)", "varchar(40)", "numeric(9, 2)", "d1", "int")));

    private static final List<String> CREATIONS = """
            CREATE SCHEMA <s>
            CREATE TABLE <t> (id int PRIMARY KEY, a <type>, b <type1> DEFAULT '<n>'); INSERT INTO <t> VALUES (<n>, '1', '2')
            CREATE TABLE <t> (id serial, a int NOT NULL, c <type> CHECK (c IS DISTINCT FROM '9')); INSERT INTO <t> (a) VALUES (1)
            CREATE TABLE <t> (id int GENERATED ALWAYS AS IDENTITY, b <e>, a int, g int GENERATED ALWAYS AS (a + <n>) STORED)
            CREATE TABLE <p> (id int PRIMARY KEY, a int, b text) PARTITION BY LIST (id)
            CREATE TABLE <k> PARTITION OF <p> FOR VALUES IN (<n>); INSERT INTO <p> (id) VALUES (<n>)
            CREATE TABLE <k> (c <type>) INHERITS (<t>)
            CREATE TYPE <e> AS ENUM ('1', '2')
            CREATE DOMAIN d1 AS int DEFAULT <n> CHECK (VALUE < 100)
            CREATE TYPE pair AS (a int, b <type>)
            CREATE SEQUENCE <q> START <n>
            CREATE OR REPLACE FUNCTION <f>(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + <n>'
            CREATE FUNCTION <f>(<e>) RETURNS SETOF <t> LANGUAGE plpgsql AS 'BEGIN END'
            CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'
            CREATE OR REPLACE VIEW <v> AS SELECT id, <n> AS a FROM <r> WHERE <c> IS NOT NULL
            CREATE VIEW <v> WITH (security_barrier) AS SELECT id, <c>, <f>(1) FROM <r>
            CREATE MATERIALIZED VIEW m AS SELECT id, <c> FROM <r> WITH NO DATA
            CREATE INDEX <x> ON <t> (<c>)
            CREATE UNIQUE INDEX <x> ON <t> (id, <c>) WITH (fillfactor = 80)
            CREATE INDEX ON <t> (<f>(id)) WHERE <c> IS NULL
            CREATE TRIGGER <x> AFTER UPDATE OF <c> ON <t> FOR EACH ROW EXECUTE FUNCTION fire()
            CREATE RULE <x> AS ON DELETE TO <t> WHERE old.<c> IS NULL DO INSTEAD NOTHING
            CREATE POLICY <x> ON <t> TO <role> USING (<c> IS NULL)
            CREATE STATISTICS <x> ON id, <c> FROM <t>
            ALTER TABLE <t> ADD <c> <type>
            ALTER TABLE <t> ADD <c> <type> NOT NULL DEFAULT '<n>'
            ALTER TABLE <t> ADD <c> <e> DEFAULT '1'
            ALTER TABLE <t> ADD CONSTRAINT <x> CHECK (<f>(id) > 0 OR <c> IS NULL)
            ALTER TABLE <t> ADD CHECK (id > 0) NOT VALID
            ALTER TABLE <t> ADD CONSTRAINT <x> UNIQUE (id, <c>)
            ALTER TABLE <t> ADD PRIMARY KEY (id)
            ALTER TABLE <t> ADD CONSTRAINT <x> FOREIGN KEY (id) REFERENCES <t1>
            GRANT SELECT, UPDATE (<c>) ON <r> TO <role>
            COMMENT ON TABLE <t> IS 'it''s <n>'
            """.lines().toList();

    private static final List<String> CHANGES = """
            ALTER TABLE <t> DROP <c> CASCADE
            ALTER TABLE ONLY <t> DROP <c>
            ALTER TABLE <t> RENAME <c> TO <c1>
            ALTER TABLE <t> RENAME a TO swap; ALTER TABLE <t> RENAME b TO a; ALTER TABLE <t> RENAME swap TO b
            ALTER TABLE <t> RENAME TO <t1>
            ALTER TABLE <t> RENAME TO swap; ALTER TABLE <t1> RENAME TO <t>; ALTER TABLE swap RENAME TO <t1>
            ALTER TABLE <t> SET SCHEMA <s>
            ALTER TABLE <t> ALTER <c> TYPE <type>
            DROP VIEW <v>; ALTER TABLE <t> ALTER <c> TYPE text; CREATE VIEW <v> AS SELECT id, <c> FROM <t>
            ALTER TYPE <e> RENAME TO old; CREATE TYPE <e> AS ENUM ('1', '2', '<n>x'); ALTER TABLE <t> ALTER <c> DROP DEFAULT, ALTER <c> TYPE <e> USING <c>::text::<e>; DROP TYPE old
            ALTER TABLE <t> ALTER <c> SET DEFAULT <f>(<n>)
            ALTER TABLE ONLY <t> ALTER <c> SET DEFAULT nextval('<q>')
            ALTER TABLE <t> ALTER <c> DROP DEFAULT
            ALTER TABLE <t> ALTER <c> SET NOT NULL
            ALTER TABLE <t> ALTER <c> DROP NOT NULL
            ALTER TABLE <t> ALTER <c> SET STATISTICS <n>, ALTER <c> SET (n_distinct = <n>)
            ALTER TABLE <t> ALTER id ADD GENERATED BY DEFAULT AS IDENTITY
            ALTER TABLE <t> ALTER id SET GENERATED BY DEFAULT SET INCREMENT <n>
            ALTER TABLE <t> ALTER id DROP IDENTITY
            ALTER TABLE <t> ALTER g DROP EXPRESSION
            ALTER TABLE <t> DROP CONSTRAINT <x> CASCADE
            ALTER TABLE <k> DROP CONSTRAINT <k>_pkey CASCADE
            ALTER TABLE <t> RENAME CONSTRAINT <x> TO <x1>
            ALTER TABLE <t> ALTER CONSTRAINT <x> DEFERRABLE
            ALTER TABLE <k> VALIDATE CONSTRAINT <k>_id_check
            ALTER TABLE <t> ADD UNIQUE USING INDEX <x>
            ALTER TABLE <t> SET (fillfactor = <n>0), ENABLE ROW LEVEL SECURITY
            ALTER TABLE <t> RESET (fillfactor), REPLICA IDENTITY FULL
            ALTER TABLE <t> CLUSTER ON <x>
            ALTER TABLE <t> DISABLE TRIGGER <x>
            ALTER TABLE <t> OWNER TO <role>
            ALTER TABLE <p> DETACH PARTITION <k>
            ALTER TABLE <p> ATTACH PARTITION <k> FOR VALUES IN (<n>)
            ALTER TABLE <k> NO INHERIT <t>
            ALTER INDEX <x> RENAME TO <x1>
            ALTER VIEW <v> RENAME TO <v1>
            ALTER TABLE <v> RENAME a TO c
            ALTER TYPE <e> ADD VALUE '<n>' BEFORE '1'
            ALTER TYPE <e> RENAME VALUE '2' TO 'two'
            ALTER TYPE <e> RENAME TO <e1>
            ALTER TYPE <e> SET SCHEMA <s>
            ALTER TYPE pair ADD ATTRIBUTE <c> <type>, DROP ATTRIBUTE <c1>
            ALTER DOMAIN d1 SET DEFAULT <n>
            ALTER DOMAIN d1 ADD CONSTRAINT <x> CHECK (VALUE <> 77)
            ALTER SEQUENCE <q> OWNED BY <t>.<c>
            ALTER SEQUENCE <q> INCREMENT <n> CYCLE
            ALTER SEQUENCE <q> RENAME TO <q1>
            ALTER FUNCTION <f>(int) RENAME TO <f1>
            ALTER FUNCTION <f>(int) SET SCHEMA <s>
            ALTER FUNCTION <f>(int) OWNER TO <role>
            ALTER POLICY <x> ON <t> USING (id > <n>)
            ALTER SCHEMA s1 RENAME TO s2
            ALTER DEFAULT PRIVILEGES FOR ROLE <role> GRANT SELECT ON TABLES TO <role1>
            REVOKE ALL ON FUNCTION <f>(int) FROM PUBLIC
            REVOKE SELECT ON <r> FROM <role>
            GRANT USAGE ON SCHEMA <s> TO <role> WITH GRANT OPTION
            COMMENT ON COLUMN <r>.<c> IS '<n>'
            COMMENT ON INDEX <x> IS '<n>'
            DROP TABLE <t> CASCADE
            DROP VIEW <v> CASCADE
            DROP INDEX <x>
            DROP TYPE <e> CASCADE
            DROP FUNCTION <f>(int) CASCADE
            DROP SEQUENCE <q> CASCADE
            DROP TRIGGER <x> ON <t>
            DROP SCHEMA s2 CASCADE
            """.lines().toList();

    private final Random random;

    public RandomDdl(long seed) {
        random = new Random(seed);
    }

    /** Returns statements that add objects. They need the roles ann and bob, and the search path public, s1, s2. */
    public List<String> creations(int count) {
        return Stream.generate(() -> fill(pick(CREATIONS))).limit(count).toList();
    }

    public List<String> changes(int count) {
        return Stream.generate(() -> fill(pick(random.nextInt(4) == 0 ? CREATIONS : CHANGES)))
                .limit(count)
                .toList();
    }

    private String fill(String template) {
        String statement = template;
        for (Matcher found = PLACEHOLDER.matcher(statement); found.find(); found = PLACEHOLDER.matcher(statement)) {
            statement = statement.replace(found.group(), pick(CHOICES.get(found.group(1))));
        }
        return statement;
    }

    private String pick(List<String> choices) {
        return choices.get(random.nextInt(choices.size()));
    }
}

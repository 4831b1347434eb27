CREATE TABLE log (id serial PRIMARY KEY, line text);
CREATE TABLE kept (id int PRIMARY KEY);
INSERT INTO kept VALUES (1);
CREATE SCHEMA side;
CREATE TABLE side.kept (id int PRIMARY KEY);
CREATE FUNCTION in_sql() RETURNS void LANGUAGE sql AS $$ INSERT INTO log (line) VALUES (';'); CREATE TABLE from_sql (id int) $$;
CREATE PROCEDURE commits() LANGUAGE plpgsql AS $$ BEGIN
    FOR n IN 1..2 LOOP EXECUTE format('ALTER TABLE log ADD step%s int DEFAULT %1$s', n); COMMIT; END LOOP;
END $$;
-- changes
BEGIN;
CREATE TABLE mixed (id int PRIMARY KEY); INSERT INTO mixed VALUES (1);
SAVEPOINT undone; ALTER TABLE mixed ADD never int; INSERT INTO mixed VALUES (2, 2); ROLLBACK TO undone;
ALTER TABLE mixed ADD word text; INSERT INTO mixed SELECT i, md5(i::text) FROM generate_series(3, 3000) i;
ALTER TABLE mixed RENAME TO renamed; UPDATE renamed SET word = 'one' WHERE id = 1;
COMMIT;
BEGIN\; CREATE TABLE a1 (id int)\; ROLLBACK\; CREATE TEMP TABLE a2 (id int)\; CREATE TABLE IF NOT EXISTS log ()\;
    COMMENT ON DATABASE template1 IS 'default template for new databases'\; SELECT 1 AS one INTO a3\; GRANT SELECT ON a2, a3 TO PUBLIC\;
    /* a /* nested ; */ comment */ CREATE TABLE "a;4" (v text DEFAULT E'\';' || $x$;$$;$x$)\; BEGIN\; CREATE TABLE a5 AS SELECT 5 AS five\; COMMIT\;
    CREATE RULE twice AS ON DELETE TO a5 DO ALSO (SELECT 1; SELECT 2)\; INSERT INTO "a;4" DEFAULT VALUES\; CREATE INDEX ON a5 (five);
DO $$ BEGIN
    FOR n IN 1..2 LOOP
        EXECUTE 'CREATE TEMP TABLE t (id int); CREATE TABLE again (id int); DROP TABLE t; DROP TABLE again';
        BEGIN
            EXECUTE 'CREATE TABLE failed (id int); SELECT 1 / 0; CREATE TABLE unreached ()';
        EXCEPTION WHEN division_by_zero THEN NULL;
        END;
    END LOOP;
    EXECUTE E'CREATE TABLE tricky (v text DEFAULT ''"\nPL/pgSQL function'') -- "the end';
    ALTER TABLE log ADD "quoted" int;
    INSERT INTO tricky DEFAULT VALUES;
END $$;
SELECT in_sql(); INSERT INTO from_sql VALUES (1);
CALL commits();
CREATE TEMP TABLE kept (id int); CREATE INDEX ON kept (id); ALTER TABLE kept ADD gone int; GRANT ALL ON kept TO PUBLIC;
CREATE TABLE like_temporary (LIKE kept INCLUDING ALL); INSERT INTO like_temporary VALUES (1, 2);
CREATE VIEW over_like AS TABLE like_temporary; ALTER TABLE like_temporary RENAME gone TO here;
DROP TABLE kept, a3;
SET search_path = side, public; ALTER TABLE kept ADD in_side int; INSERT INTO kept VALUES (1, 1); RESET search_path;
SET standard_conforming_strings = off; SET escape_string_warning = off;
COMMENT ON TABLE log IS 'it\'s; here'\; COMMENT ON TABLE kept IS 'second';
RESET standard_conforming_strings;
SET session_replication_role = replica; CREATE TABLE as_replica (id int); INSERT INTO as_replica VALUES (1); RESET session_replication_role;
BEGIN ISOLATION LEVEL SERIALIZABLE; CREATE TABLE serial_one (id serial); INSERT INTO serial_one DEFAULT VALUES;
ALTER TABLE serial_one ADD v bigint; UPDATE serial_one SET v = lastval(); COMMIT;
EXPLAIN ANALYZE CREATE TABLE explained AS SELECT 1 AS one;

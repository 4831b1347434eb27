-- A cast from text is not always what COPY does, and not every key's type has an equality of its own.
CREATE DOMAIN link AS regclass;
CREATE DOMAIN inner_link AS link;
CREATE FUNCTION is_yes(text) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$SELECT $1 = 'Y'$$;
CREATE CAST (text AS boolean) WITH FUNCTION is_yes(text);
CREATE CAST (text AS bytea) WITHOUT FUNCTION;
CREATE TABLE converted (id int PRIMARY KEY, link inner_link, flag boolean, raw bytea);
CREATE TABLE converted_keyless (link link, flag boolean);
CREATE TYPE answer AS ENUM ('yes', 'no');
SELECT format('CREATE FUNCTION refuse_%2$s(%1$s) RETURNS %2$s IMMUTABLE LANGUAGE sql AS %3$L', string, type, 'SELECT NULL::' || type),
       format('CREATE CAST (%1$s AS %2$s) WITH FUNCTION refuse_%2$s(%1$s)', string, type)
FROM unnest('{text,varchar,bpchar}'::text[]) string, unnest('{answer,json,jsonb,_inet}'::text[]) type \gexec
CREATE TABLE answers (id int PRIMARY KEY, answer answer, reason json, hosts inet[]);
INSERT INTO answers VALUES (1, 'yes', '"so"', '{::1}'), (2, 'yes', '1', '{}');
CREATE TYPE size AS ENUM ('small', 'large');
CREATE DOMAIN box_size AS size;
CREATE TABLE boxes (size box_size PRIMARY KEY, stock int);
CREATE TABLE derived (one int GENERATED ALWAYS AS (1) STORED);
INSERT INTO converted VALUES (1, 'pg_class', false, '');
INSERT INTO converted_keyless VALUES (999999::oid::regclass, true), (999999::oid::regclass, false);
INSERT INTO boxes VALUES ('small', 1), ('large', 2);
INSERT INTO derived DEFAULT VALUES;
-- changes
UPDATE converted SET link = 999999::oid::regclass, flag = true, raw = '\x00ff';
INSERT INTO converted VALUES (2, 999999::oid::regclass, true, '\x01');
DELETE FROM converted_keyless WHERE flag;
UPDATE answers SET answer = 'no', reason = '{"a": 1}', hosts = CASE id WHEN 1 THEN '{::2,NULL}'::inet[] END;
UPDATE boxes SET stock = stock + 1;
DELETE FROM boxes WHERE stock = 2;
UPDATE derived SET one = DEFAULT;

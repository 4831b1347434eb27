-- Values at the edges of their types survive copy, insert, update, and matching by the whole row.
CREATE EXTENSION citext;
CREATE TYPE level AS ENUM ('low', 'hi"gh');
CREATE TYPE stop AS (city text, minutes int[]);
CREATE DOMAIN code AS varchar(4) CHECK (VALUE <> '');
CREATE TABLE keyed (
    name citext PRIMARY KEY, n int, exact numeric, ratio float8, small float4, cash money, padded char(5), words text,
    raw bytea, day date, moment timestamptz, span interval, clock timetz, document json, tree jsonb, markup xml,
    flags bit(4), host inet, place point, search tsvector, hours int4range, grid int[][], level level, stop stop,
    stops stop[], code code, other regclass, yes bool, letter "char");
INSERT INTO keyed VALUES (
    'First', 0, '0.100', 0.1::float8 + 0.7, '-0', '-0.01', 'x', E'\\.\n\t\\N\r''𝄞', '\x005c0a', '0001-12-31 BC',
    '-infinity', '-2 years +3 days -00:00:00.000001', '24:00-12', '{ "b":1,"b":2 }', '[1.50]', 'a<b/>', B'0101',
    '10.1.2.3', '(1e-300,2)', 'x:3B', '(,5]', '[2:3][1:1]={{1},{NULL}}', 'hi"gh', ('a,"b"', '{}'),
    ARRAY[(NULL, NULL)::stop, NULL], 'abcd', 'keyed', true, 'q');
INSERT INTO keyed (name, n, exact, ratio, words) VALUES ('nulls', 0, 'NaN', 'NaN', '');
CREATE TABLE keyless AS TABLE keyed;
CREATE TABLE simple AS SELECT n, exact, ratio, small, padded, words, raw, day, moment, span, document, tree, yes FROM keyed;
-- changes
UPDATE keyed SET name = upper(name), n = 1;
UPDATE keyless SET n = 1;
UPDATE simple SET n = 1;
INSERT INTO keyless TABLE keyed;
UPDATE keyed SET name = name || '-moved';
INSERT INTO keyed SELECT DISTINCT ON (name) * FROM keyless;
DELETE FROM keyless WHERE name::text = 'First';
DELETE FROM keyed WHERE name = 'nulls-moved';

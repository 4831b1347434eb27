-- Names that look like SQL, parameters or patterns, under database settings that change how values print.
ALTER DATABASE :DBNAME SET datestyle = 'German';
ALTER DATABASE :DBNAME SET extra_float_digits = -5;
ALTER DATABASE :DBNAME SET intervalstyle = 'sql_standard';
ALTER DATABASE :DBNAME SET standard_conforming_strings = off;
CREATE SCHEMA "Odd.""*";
CREATE TABLE "Odd.""*"."?; --'\" ("{fn x}" serial PRIMARY KEY, "?" text, "ü$1" int UNIQUE, "line
break" int REFERENCES "Odd.""*"."?; --'\");
CREATE TABLE t (t int, v int, v0 date, number float8, image interval, "order" int);
CREATE TABLE "T" (v int PRIMARY KEY, t int);
INSERT INTO "Odd.""*"."?; --'\" ("?") VALUES ('a'), ('b');
INSERT INTO t VALUES (1, 2, '2031-04-05', 2.0 / 3, '-1 day -1 hour');
INSERT INTO "T" VALUES (1, 1);
-- changes
UPDATE "Odd.""*"."?; --'\" SET "?" = '?', "ü$1" = "{fn x}";
DELETE FROM "Odd.""*"."?; --'\" WHERE "ü$1" = 1;
UPDATE t SET number = number / 7, v0 = v0 + 1;
UPDATE "T" SET t = 2;

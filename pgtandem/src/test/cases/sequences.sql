CREATE TABLE drawn (a serial, b bigint GENERATED ALWAYS AS IDENTITY (CACHE 30));
CREATE SEQUENCE falling INCREMENT -7;
CREATE SEQUENCE "Goes round" MAXVALUE 5 CYCLE;
CREATE SEQUENCE set_back; CREATE SEQUENCE not_called; CREATE SEQUENCE idle START 9;
SELECT setval('set_back', 900), setval('not_called', 900), setval('"Goes round"', 4);
INSERT INTO drawn SELECT FROM generate_series(1, 40);
-- changes
SELECT nextval('falling'), nextval('"Goes round"') FROM generate_series(1, 3);
SELECT setval('set_back', 2), setval('not_called', 900, false);
BEGIN; SELECT setval('set_back', 3); ALTER SEQUENCE set_back MAXVALUE 99; COMMIT;
BEGIN; SELECT setval('idle', 500); ALTER SEQUENCE idle MINVALUE 500 START 500; COMMIT;
TRUNCATE drawn RESTART IDENTITY; INSERT INTO drawn DEFAULT VALUES;
BEGIN; INSERT INTO drawn DEFAULT VALUES; ROLLBACK;

-- Keys and unique values pass from row to row, in ways that only the original order allows.
CREATE TABLE seat (id int PRIMARY KEY, guest text UNIQUE, booked int4range, EXCLUDE USING gist (booked WITH &&));
CREATE TABLE queue (place int PRIMARY KEY DEFERRABLE, who text);
CREATE TABLE stock (amount int, depot int NOT NULL, item text NOT NULL, id int PRIMARY KEY);
CREATE UNIQUE INDEX stock_identity ON stock (item, depot) INCLUDE (amount);
ALTER TABLE stock REPLICA IDENTITY USING INDEX stock_identity;
CREATE TABLE full_with_key (id int PRIMARY KEY, v text);
ALTER TABLE full_with_key REPLICA IDENTITY FULL;
INSERT INTO seat SELECT i, 'guest ' || i, int4range(i, i + 1) FROM generate_series(1, 30) i;
INSERT INTO queue SELECT i, 'person ' || i FROM generate_series(1, 30) i;
INSERT INTO stock SELECT 0, i % 3, 'item ' || i, i FROM generate_series(1, 30) i;
INSERT INTO full_with_key VALUES (1, NULL), (2, 'b');
-- changes
UPDATE seat SET guest = NULL, booked = NULL WHERE id = 1;
UPDATE seat SET guest = 'guest 1', booked = '[1,2)' WHERE id = 2;
UPDATE seat SET guest = 'guest 2', booked = '[2,3)' WHERE id = 1;
UPDATE seat SET id = 0 WHERE id = 10;
UPDATE seat SET id = 10 WHERE id = 11;
UPDATE seat SET id = 11 WHERE id = 0;
DELETE FROM seat WHERE id = 20;
INSERT INTO seat VALUES (20, 'guest 20'), (99, 'brief');
DELETE FROM seat WHERE id = 99;
UPDATE queue SET place = 31 - place;
DELETE FROM queue WHERE place < 4;
UPDATE stock SET id = id + 50, amount = 1;
UPDATE stock SET depot = 9 WHERE depot = 0;
DELETE FROM stock WHERE depot = 1;
UPDATE full_with_key SET id = id + 2, v = 'c';

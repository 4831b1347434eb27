-- Identical rows are counted, and equal values that differ in form are told apart.
CREATE TABLE reading (sensor int, value numeric, shape box);
CREATE INDEX ON reading (sensor);
CREATE TABLE nothing ();
INSERT INTO reading SELECT i % 4, 2.5, '(0,0),(2,2)' FROM generate_series(1, 40) i;
INSERT INTO reading VALUES (1, 2.50, '(0,0),(2,2)'), (1, 2.5, '(0,0),(1,4)'), (NULL, NULL, NULL), (NULL, NULL, NULL);
INSERT INTO nothing SELECT FROM generate_series(1, 3);
-- changes
DELETE FROM reading WHERE scale(value) = 2;
UPDATE reading SET sensor = 7 WHERE width(shape) = 1;
UPDATE reading SET sensor = 1 WHERE ctid = ANY (ARRAY(SELECT ctid FROM reading WHERE sensor = 2 LIMIT 3));
DELETE FROM reading WHERE ctid = ANY (ARRAY(SELECT ctid FROM reading WHERE sensor = 1 LIMIT 11));
UPDATE reading SET value = 0 WHERE ctid = (SELECT max(ctid) FROM reading WHERE sensor IS NULL);
UPDATE reading SET sensor = sensor + 1;
DELETE FROM nothing WHERE ctid = '(0,1)';
INSERT INTO nothing SELECT FROM generate_series(1, 2);

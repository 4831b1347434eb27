-- The target computes generated columns, and takes identity values that UPDATE could not assign.
CREATE TABLE invoice (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, dropped int, gross int GENERATED ALWAYS AS (net * 2) STORED, net int);
ALTER TABLE invoice DROP dropped;
CREATE TABLE badge (name text PRIMARY KEY, number int GENERATED ALWAYS AS IDENTITY (START 10 INCREMENT 5), uses int);
CREATE TABLE loose (number int GENERATED ALWAYS AS IDENTITY, n int, square int GENERATED ALWAYS AS (n * n) STORED);
CREATE TABLE computed_key (name text, lowered text GENERATED ALWAYS AS (lower(name)) STORED PRIMARY KEY);
INSERT INTO invoice (net) VALUES (1), (2);
INSERT INTO badge (name, uses) VALUES ('a', 0), ('b', 0);
INSERT INTO loose (n) VALUES (2), (3);
INSERT INTO computed_key VALUES ('A'), ('B');
-- changes
UPDATE invoice SET net = net + 10;
UPDATE invoice SET id = DEFAULT WHERE id = 1;
INSERT INTO invoice (net) VALUES (5);
UPDATE badge SET uses = 1;
UPDATE badge SET number = DEFAULT WHERE name = 'b';
UPDATE loose SET n = n + 1;
UPDATE loose SET number = DEFAULT WHERE n = 3;
UPDATE computed_key SET name = 'C' WHERE name = 'A';

-- An update does not resend a large value that it leaves alone, even one that is the key.
CREATE TABLE page (id int PRIMARY KEY, hits int, head text, body text);
CREATE TABLE by_long_key (url text PRIMARY KEY, hits int);
CREATE TABLE unkeyed (hits int, body text);
ALTER TABLE page ALTER head SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL;
ALTER TABLE by_long_key ALTER url SET STORAGE EXTERNAL;
ALTER TABLE unkeyed ALTER body SET STORAGE EXTERNAL;
INSERT INTO page SELECT i, 0, repeat('h' || i, 2000), repeat('b' || i, 2000) FROM generate_series(1, 40) i;
INSERT INTO by_long_key VALUES (repeat('u', 2300), 0);
INSERT INTO unkeyed VALUES (0, repeat('k', 5000));
-- changes
UPDATE page SET hits = 1;
UPDATE page SET head = repeat('H', 4000) WHERE id <= 20;
UPDATE page SET body = NULL WHERE id BETWEEN 15 AND 25;
UPDATE page SET id = -id WHERE id % 4 = 0;
UPDATE page SET id = 4 WHERE id = 5;
INSERT INTO page VALUES (5, 0, repeat('new', 2000), repeat('NEW', 2000));
UPDATE page SET hits = hits + 1;
UPDATE by_long_key SET hits = 1;
UPDATE by_long_key SET hits = 2;
UPDATE unkeyed SET hits = 1;
UPDATE unkeyed SET hits = 2;

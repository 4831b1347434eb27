-- Partitions with their own column order, inheritance, and foreign keys to both.
CREATE TABLE trip (id int, region text, fare int, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
CREATE TABLE trip_north PARTITION OF trip FOR VALUES IN ('north') PARTITION BY RANGE (id);
CREATE TABLE trip_north_low PARTITION OF trip_north FOR VALUES FROM (MINVALUE) TO (10);
CREATE TABLE trip_north_high PARTITION OF trip_north DEFAULT;
CREATE TABLE trip_south (fare int, region text NOT NULL, id int NOT NULL);
ALTER TABLE trip ATTACH PARTITION trip_south FOR VALUES IN ('south');
CREATE INDEX ON trip (fare);
CREATE TABLE review (trip int, region text, FOREIGN KEY (trip, region) REFERENCES trip);
CREATE TABLE vehicle (id int PRIMARY KEY, wheels int);
CREATE TABLE bus (seats int) INHERITS (vehicle);
CREATE TABLE tram (PRIMARY KEY (id)) INHERITS (vehicle);
INSERT INTO trip SELECT i, (ARRAY['north', 'south'])[1 + i % 2], i FROM generate_series(1, 20) i;
INSERT INTO review VALUES (19, 'south');
INSERT INTO vehicle VALUES (1, 2), (2, 4);
INSERT INTO bus VALUES (1, 6, 50), (2, 6, 30);
-- changes
UPDATE trip SET region = 'south' WHERE id IN (2, 12);
UPDATE trip SET id = id + 100 WHERE id < 6;
UPDATE ONLY vehicle SET wheels = 3 WHERE id = 1;
DELETE FROM vehicle WHERE id = 2;
TRUNCATE ONLY vehicle;
INSERT INTO vehicle VALUES (1, 1);

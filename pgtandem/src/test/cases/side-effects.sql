-- What triggers, rules and cascades did on the source arrives as rows, and does not happen a second time.
CREATE TABLE team (id int PRIMARY KEY, edits int NOT NULL DEFAULT 0, captain int);
CREATE TABLE player (id int PRIMARY KEY, team int REFERENCES team ON UPDATE CASCADE ON DELETE CASCADE);
ALTER TABLE team ADD FOREIGN KEY (captain) REFERENCES player DEFERRABLE INITIALLY DEFERRED;
CREATE TABLE history (id bigserial PRIMARY KEY, what text);
CREATE FUNCTION count_edit() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN NEW.edits = NEW.edits + 1; INSERT INTO history (what) VALUES ('edit'); RETURN NEW; END $$;
CREATE TRIGGER count_edit BEFORE INSERT OR UPDATE ON team FOR EACH ROW EXECUTE FUNCTION count_edit();
CREATE RULE transfer AS ON UPDATE TO player DO ALSO INSERT INTO history (what) VALUES ('transfer');
CREATE FUNCTION least_id() RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT 0';
CREATE FUNCTION valid_id(int) RETURNS bool LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 > least_id(); END';
ALTER TABLE player ADD CHECK (valid_id(id));
INSERT INTO team VALUES (1), (2);
INSERT INTO player VALUES (1, 1), (2, 2);
-- changes
UPDATE team SET captain = 1 WHERE id = 1;
UPDATE team SET id = 10 WHERE id = 1;
DELETE FROM team WHERE id = 2;
BEGIN;
TRUNCATE team, history RESTART IDENTITY CASCADE;
INSERT INTO team VALUES (3, 0, 3);
INSERT INTO player VALUES (3, 3);
COMMIT;
BEGIN;
INSERT INTO team VALUES (4);
PREPARE TRANSACTION 'side-effects';
COMMIT PREPARED 'side-effects';

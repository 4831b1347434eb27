-- DifferenceStore explains this table.
CREATE TABLE pgtandem.differences (
    subscription text REFERENCES pgtandem.subscription ON DELETE CASCADE, kind text, name text,
    description text NOT NULL, remedy text NOT NULL, version text NOT NULL, accepted boolean NOT NULL DEFAULT false,
    PRIMARY KEY (subscription, kind, name));

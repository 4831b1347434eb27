-- CopiedRows explains this table.
CREATE TABLE pgtandem.extension_rows (
    subscription text REFERENCES pgtandem.subscription ON DELETE CASCADE, relation text, key text,
    paused boolean NOT NULL DEFAULT false, PRIMARY KEY (subscription, relation, key));

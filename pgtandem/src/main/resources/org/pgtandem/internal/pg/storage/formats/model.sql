-- The source's schema as the target last followed it, for a subscription without event triggers. See ModelStore.
CREATE TABLE pgtandem.model (
    subscription text REFERENCES pgtandem.subscription ON DELETE CASCADE,
    root text, identity text NOT NULL, version text NOT NULL, complete boolean NOT NULL, objects text NOT NULL,
    PRIMARY KEY (subscription, root));

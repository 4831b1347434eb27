-- This column and this table let `wait` skip unchanged data that does not stream.
-- Losing the contents of either only costs a full comparison.
ALTER TABLE pgtandem.tables ADD equal_fingerprint text;
CREATE TABLE pgtandem.large_object_watches (
    source text PRIMARY KEY, valid_for text NOT NULL, source_xmin bigint NOT NULL, source_roles text[] NOT NULL,
    target_xmin bigint NOT NULL, target_roles text[] NOT NULL, own_transactions text[] NOT NULL);

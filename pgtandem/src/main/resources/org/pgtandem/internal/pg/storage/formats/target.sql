CREATE TABLE pgtandem.subscription (
    id text PRIMARY KEY, name text NOT NULL UNIQUE, phase text NOT NULL,
    source_system text NOT NULL, source_database oid NOT NULL,
    target_system text NOT NULL, target_database oid NOT NULL,
    includes text[] NOT NULL, excludes text[] NOT NULL, keyless text NOT NULL,
    no_schema boolean NOT NULL, no_owner boolean NOT NULL, no_privileges boolean NOT NULL,
    max_retained_wal bigint NOT NULL,
    ddl text NOT NULL, only_sequences boolean NOT NULL, on_conflict text NOT NULL DEFAULT 'STOP',
    skipped_ddl text NOT NULL DEFAULT '', publication_version text NOT NULL DEFAULT '',
    copied_once text[] NOT NULL DEFAULT '{}', warnings text[] NOT NULL DEFAULT '{}',
    waiting_for text[] NOT NULL DEFAULT '{}', paused boolean NOT NULL DEFAULT false,
    upstream text[] NOT NULL DEFAULT '{}', removed oid[] NOT NULL DEFAULT '{}', added_parents oid[] NOT NULL DEFAULT '{}',
    shared_database boolean NOT NULL DEFAULT false, shared_server boolean NOT NULL DEFAULT false, shared_roles text[] NOT NULL DEFAULT '{}');
CREATE TABLE pgtandem.cutovers (
    name text PRIMARY KEY, subscription text NOT NULL, source text NOT NULL, way_back text, finished boolean NOT NULL);
CREATE TABLE pgtandem.filters (
    subscription text REFERENCES pgtandem.subscription ON DELETE CASCADE, source_oid oid,
    condition text NOT NULL, columns text[] NOT NULL, PRIMARY KEY (subscription, source_oid));
CREATE TABLE pgtandem.position (
    subscription text PRIMARY KEY REFERENCES pgtandem.subscription ON DELETE CASCADE,
    epoch bigint NOT NULL DEFAULT 0, lsn pg_lsn NOT NULL DEFAULT '0/0',
    source_time timestamptz NOT NULL DEFAULT now(), skipped pg_lsn NOT NULL DEFAULT '0/0',
    last_commit text NOT NULL DEFAULT '0/0,0/0,0', incarnation bigint NOT NULL DEFAULT 0);
-- The committed parts of a parallel batch. CommittedPartStore explains this table.
CREATE TABLE pgtandem.shares (
    subscription text NOT NULL REFERENCES pgtandem.subscription ON DELETE CASCADE,
    lsn pg_lsn NOT NULL, source_oid oid NOT NULL, part int NOT NULL, parts int NOT NULL);
-- This table has no primary key, so without FULL its deletes would fail under a FOR ALL TABLES publication.
ALTER TABLE pgtandem.shares REPLICA IDENTITY FULL;
CREATE TABLE pgtandem.tables (
    subscription text REFERENCES pgtandem.subscription ON DELETE CASCADE, source_oid oid,
    schema_name text NOT NULL, table_name text NOT NULL,
    columns text[] NOT NULL, types text[] NOT NULL, generated text[] NOT NULL, key text[] NOT NULL,
    signature text NOT NULL, lineage text NOT NULL, source_file oid NOT NULL, column_versions text NOT NULL,
    membership oid NOT NULL, size_bytes bigint NOT NULL, estimated_rows bigint NOT NULL,
    row_filter text NOT NULL, listed_columns text[] NOT NULL, streams boolean NOT NULL,
    state text NOT NULL DEFAULT 'QUEUED', copy_group bigint NOT NULL, attempt bigint NOT NULL DEFAULT 0,
    has_readers boolean NOT NULL DEFAULT false, snapshot text,
    copied_rows bigint NOT NULL DEFAULT 0, copied_bytes bigint NOT NULL DEFAULT 0,
    standing text NOT NULL DEFAULT 'MEMBER', request bigint NOT NULL DEFAULT 0, needs_verify pg_lsn, mend boolean NOT NULL DEFAULT false,
    compared text,
    -- The columns schema_name and table_name are the target's.
    source_schema text NOT NULL, source_name text NOT NULL,
    -- From a requeue until the new rows are loaded: the source_file, the column_versions and the key that the old rows had.
    requeued_from text[], PRIMARY KEY (subscription, source_oid));
CREATE INDEX ON pgtandem.tables (copy_group);
CREATE TABLE pgtandem.ranges (
    subscription text, source_oid oid, number int, condition text NOT NULL,
    finished boolean NOT NULL DEFAULT false, copied_rows bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (subscription, source_oid, number),
    FOREIGN KEY (subscription, source_oid) REFERENCES pgtandem.tables ON DELETE CASCADE);
-- The buffered changes of tables that are being copied. BufferStore explains this table.
CREATE TABLE pgtandem.kept (
    subscription text, source_oid oid, number bigint GENERATED ALWAYS AS IDENTITY, changes bytea NOT NULL,
    PRIMARY KEY (subscription, source_oid, number),
    FOREIGN KEY (subscription, source_oid) REFERENCES pgtandem.tables ON DELETE CASCADE);
ALTER TABLE pgtandem.kept ALTER changes SET STORAGE EXTERNAL;
-- A crash of the target empties this table, which shows that the other unlogged tables must be copied again.
CREATE UNLOGGED TABLE pgtandem.uncrashed (subscription text PRIMARY KEY REFERENCES pgtandem.subscription ON DELETE CASCADE);
CREATE TABLE pgtandem.relations (
    subscription text REFERENCES pgtandem.subscription ON DELETE CASCADE,
    source_oid oid, first_name text NOT NULL, target regclass, rows_version text NOT NULL DEFAULT '',
    PRIMARY KEY (subscription, source_oid));
CREATE TABLE pgtandem.sequence_rounds (
    subscription text PRIMARY KEY REFERENCES pgtandem.subscription ON DELETE CASCADE,
    count int NOT NULL, began timestamptz NOT NULL, troubles text[] NOT NULL);
CREATE TABLE pgtandem.objects (
    subscription text REFERENCES pgtandem.subscription ON DELETE CASCADE,
    identity text, version text NOT NULL, properties jsonb NOT NULL DEFAULT '{}',
    PRIMARY KEY (subscription, identity));
CREATE TABLE pgtandem.roles (
    subscription text REFERENCES pgtandem.subscription ON DELETE CASCADE,
    source_oid oid, name text NOT NULL,
    PRIMARY KEY (subscription, source_oid));
CREATE TABLE pgtandem.large_objects (object oid PRIMARY KEY, source text NOT NULL);
CREATE TABLE pgtandem.replayed (source text, commit pg_lsn, statement_hash text, PRIMARY KEY (source, commit, statement_hash));
CREATE TABLE pgtandem.steps (
    subscription text REFERENCES pgtandem.subscription ON DELETE CASCADE, number bigint,
    stage text NOT NULL, kind text NOT NULL, name text NOT NULL, script text NOT NULL,
    tables oid[] NOT NULL, prerequisites bigint[] NOT NULL, PRIMARY KEY (subscription, number));
CREATE INDEX ON pgtandem.steps (subscription, (tables[1]));
CREATE TABLE pgtandem.requests (
    subscription text REFERENCES pgtandem.subscription ON DELETE CASCADE,
    number bigint GENERATED ALWAYS AS IDENTITY, kind text NOT NULL,
    tables oid[] NOT NULL, schema_names text[] NOT NULL, table_names text[] NOT NULL, answer text[],
    PRIMARY KEY (subscription, number));
CREATE TABLE pgtandem.problems (
    subscription text REFERENCES pgtandem.subscription ON DELETE CASCADE, subject text,
    message text NOT NULL, detail text, hint text, table_name text, row_key text, position text,
    blocking boolean NOT NULL, after_request bigint NOT NULL,
    conflict text, xid bigint, changes text[], source_row text, target_row text,
    failed_commit pg_lsn NOT NULL DEFAULT '0/0', ddl_skip_id text, buffered_table oid NOT NULL DEFAULT 0, PRIMARY KEY (subscription, subject))
    WITH (vacuum_truncate = off);
CREATE TABLE pgtandem.conflicts (
    subscription text REFERENCES pgtandem.subscription ON DELETE CASCADE, table_name text, kind text,
    count bigint NOT NULL, last_counted text, PRIMARY KEY (subscription, table_name, kind));
-- The transactions to skip among the buffered changes. ConflictStore explains this table.
CREATE TABLE pgtandem.kept_skips (
    subscription text, source_oid oid, xid bigint, snapshot text NOT NULL, PRIMARY KEY (subscription, source_oid, xid),
    FOREIGN KEY (subscription, source_oid) REFERENCES pgtandem.tables ON DELETE CASCADE);

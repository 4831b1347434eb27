-- ParkStore explains both tables.
CREATE TABLE pgtandem.parking (
    subscription text PRIMARY KEY REFERENCES pgtandem.subscription ON DELETE CASCADE,
    epoch bigint NOT NULL DEFAULT 0, lsn pg_lsn NOT NULL DEFAULT '0/0', source_time timestamptz NOT NULL DEFAULT now(),
    first_offset bigint NOT NULL DEFAULT 0, end_offset bigint NOT NULL DEFAULT 0, limit_reached bigint);
CREATE TABLE pgtandem.parked (
    subscription text REFERENCES pgtandem.parking ON DELETE CASCADE,
    chunk_offset bigint, segment_offset bigint NOT NULL, start_lsn pg_lsn NOT NULL, end_lsn pg_lsn, bytes bytea NOT NULL,
    PRIMARY KEY (subscription, chunk_offset));
ALTER TABLE pgtandem.parked ALTER bytes SET STORAGE EXTERNAL;

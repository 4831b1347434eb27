CREATE TABLE pgtandem.sinks (
  topic text PRIMARY KEY, stream text NOT NULL DEFAULT '', next_offset bigint NOT NULL DEFAULT 0,
  next_number bigint NOT NULL DEFAULT 0, source_time timestamptz);
CREATE TABLE pgtandem.sink_tables (
  topic text REFERENCES pgtandem.sinks ON DELETE CASCADE, schema_name text, table_name text,
                definition text NOT NULL, PRIMARY KEY (schema_name, table_name, topic));
CREATE TABLE pgtandem.sink_keys (
  topic text REFERENCES pgtandem.sinks ON DELETE CASCADE, relation regclass, name name, key_oid oid NOT NULL,
  PRIMARY KEY (topic, relation, name));
CREATE TABLE pgtandem.sink_views (
  topic text REFERENCES pgtandem.sinks ON DELETE CASCADE, number bigint GENERATED ALWAYS AS IDENTITY,
                relation regclass NOT NULL, ddl text NOT NULL, PRIMARY KEY (topic, number));

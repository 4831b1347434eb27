-- These tables record the suspended foreign keys, triggers and rules. SuspendedConstraints explains them.
CREATE TABLE pgtandem.held_for (subscription text PRIMARY KEY);
CREATE TABLE pgtandem.held (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, stage text NOT NULL DEFAULT 'HELD',
    kind text NOT NULL, relation regclass NOT NULL, name name NOT NULL, object oid NOT NULL,
    referenced regclass, facts jsonb, valid boolean, comment text);
CREATE TABLE pgtandem.held_steps (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, held bigint NOT NULL, urgent boolean NOT NULL, script text NOT NULL);

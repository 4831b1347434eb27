-- From version 14, an entry is sent as a logical message, which org.pgtandem.internal.source.decode.DdlMessages decodes.
--
-- Any role can emit a message, so ours are signed. Every other reader of the database can receive them, and a query
-- string may hold any of the application's data, so they are encrypted too. The content is Base64 of:
--
--   signature (32 bytes)   sha256(key, sha256(the transaction's id, all that follows))
--   subtransaction (4)     the id of the subtransaction that emits it
--   nonce (16)
--   the facts, and if there is a query a zero and the query, XORed with sha512(key, nonce, 0), sha512(key, nonce, 1)...

DROP TABLE IF EXISTS pgtandem.ddl_log;

CREATE FUNCTION pgtandem.send(facts bytea, query bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    key constant bytea := (SELECT decode(value, 'hex') FROM pgtandem.ddl_key);
    nonce constant bytea := uuid_send(gen_random_uuid());
    plain constant bytea := facts || coalesce(decode('00', 'hex') || query, '');
    signed bytea;
BEGIN
    IF key IS NULL THEN
        RETURN;
    END IF;
    -- pgoutput does not say which subtransaction a message belongs to, so a reader that gets a transaction while it is in
    -- progress could not tell that the message was rolled back. Only its lock tells a subtransaction's id, and the empty
    -- message makes sure that ours has one.
    PERFORM pg_logical_emit_message(true, 'pgtandem', '');
    signed := (
        SELECT xidsend(transactionid) FROM pg_lock_status()
        WHERE locktype = 'transactionid' AND pid = pg_backend_pid() AND mode = 'ExclusiveLock' ORDER BY age(transactionid) LIMIT 1
    ) || nonce || (
        SELECT substr(varbit_send(('x' || encode(plain, 'hex'))::varbit
            # ('x' || encode(substr(string_agg(sha512(key || nonce || int4send(block)), '' ORDER BY block), 1, length(plain)), 'hex'))::varbit), 5)
        FROM generate_series(0, length(plain) / 64) block);
    PERFORM pg_logical_emit_message(true, 'pgtandem',
        replace(encode(sha256(key || sha256(xidsend(pg_current_xact_id()::xid) || signed)) || signed, 'base64'), chr(10), ''));
    -- The server files a message under the position at which its record ends, which is also that of the next change.
    -- Between subtransactions it can send either of the two first, so the last message must be one that says nothing.
    PERFORM pg_logical_emit_message(true, 'pgtandem', '');
END $$;

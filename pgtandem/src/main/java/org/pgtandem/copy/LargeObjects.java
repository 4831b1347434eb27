package org.pgtandem.copy;

import java.util.List;
import java.util.Objects;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Row;
import org.pgtandem.state.Settings;

/** Copies large objects once; the stream does not carry them. One that the target has is left alone. */
final class LargeObjects {
    private static final int AT_ONCE = 100;
    private static final int PIECE_BYTES = 1 << 20;

    private static final String NEXT = """
            SELECT oid, format('ALTER LARGE OBJECT %s OWNER TO %s;', oid, lomowner::regrole),
                   (SELECT string_agg(format('GRANT %s ON LARGE OBJECT %s TO %s %s;', privilege_type, m.oid,
                        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END), '')
                    FROM aclexplode(lomacl) WHERE grantee <> lomowner),
                   format('COMMENT ON LARGE OBJECT %s IS %L;', oid, obj_description(oid, 'pg_largeobject'))
            FROM pg_largeobject_metadata m WHERE oid > ?::oid ORDER BY oid LIMIT ?
            """;

    private record Found(long oid, String finishingScript) {}

    private final Database source;
    private final Database target;
    private final Settings settings;

    LargeObjects(Database source, Database target, Settings settings) {
        this.source = source;
        this.target = target;
        this.settings = settings;
    }

    void copy() {
        long after = 0;
        while (true) {
            source.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
            List<Found> some = source.query(NEXT, this::found, after, AT_ONCE);
            target.inTransaction(() -> some.forEach(this::copyOne));
            source.execute("COMMIT");
            if (some.isEmpty()) {
                return;
            }
            after = some.get(some.size() - 1).oid();
        }
    }

    private Found found(Row row) {
        String grants = settings.noPrivileges() || settings.noSchema() ? "" : Objects.toString(row.textOrNull(3), "");
        return new Found(
                row.number(1), row.text(4) + grants + (settings.noOwner() || settings.noSchema() ? "" : row.text(2)));
    }

    private void copyOne(Found object) {
        if (!target.holds(
                "SELECT lo_create(?::oid) <> 0 WHERE NOT EXISTS (SELECT FROM pg_largeobject_metadata WHERE oid = ?::oid)",
                object.oid(),
                object.oid())) {
            return;
        }
        byte[] piece;
        long offset = 0;
        do {
            piece = source.query("SELECT lo_get(?::oid, ?, ?)", row -> row.bytes(1), object.oid(), offset, PIECE_BYTES)
                    .get(0);
            target.texts("SELECT lo_put(?::oid, ?, ?)::text", object.oid(), offset, piece);
            offset += piece.length;
        } while (piece.length == PIECE_BYTES);
        target.execute(object.finishingScript());
    }
}

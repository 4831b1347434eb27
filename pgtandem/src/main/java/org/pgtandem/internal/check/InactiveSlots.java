package org.pgtandem.internal.check;

import java.util.Map;
import java.util.Optional;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.store.SourceFormat;
import org.pgtandem.internal.util.ByteCounts;

/** Warns of pgtandem's replication slots that nobody is reading, since each makes the source retain WAL. */
final class InactiveSlots {
    private static final String IDLE = """
            SELECT slot_name, database, coalesce((pg_current_wal_lsn() - restart_lsn)::int8, 0) FROM pg_replication_slots
            WHERE starts_with(slot_name, 'pgtandem_') AND NOT active AND NOT temporary AND NOT pg_is_in_recovery() ORDER BY 3 DESC
            """;

    private record Idle(String name, String database, long bytes) {}

    private InactiveSlots() {}

    static void warn(CheckFindings findings, PgConnection source) {
        findings.tryCheck("look for forgotten slots", () -> {
            for (Idle slot : source.query(IDLE, row -> new Idle(row.text(1), row.text(2), row.number(3)))) {
                Optional<Map.Entry<String, String>> owner = ownerOf(source, slot);
                findings.warning(
                        "nobody is reading slot " + slot.name() + ", which holds " + ByteCounts.format(slot.bytes())
                                + " of WAL on the source",
                        owner.map(found -> "It belongs to " + Sql.literal(found.getKey()) + ", which goes to "
                                        + found.getValue() + ".")
                                .orElse("It is in database " + Sql.readable(slot.database()) + "."),
                        "If it is not needed, run `pgtandem drop --yes` with its --name. If that cannot be done: SELECT pg_drop_replication_slot("
                                + Sql.literal(slot.name()) + ");");
            }
        });
    }

    private static Optional<Map.Entry<String, String>> ownerOf(PgConnection source, Idle slot) {
        if (!SourceFormat.isReadable(source)) {
            return Optional.empty();
        }
        return source.queryFirst(
                "SELECT name, target FROM pgtandem.subscribers WHERE 'pgtandem_' || id = ?",
                row -> Map.entry(row.text(1), row.text(2)),
                slot.name());
    }
}

package org.pgtandem.internal.source.decode;

import static java.util.stream.Collectors.joining;

import java.sql.SQLException;
import java.util.LinkedHashMap;
import java.util.Map;
import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Sql;
import org.pgtandem.internal.source.SourceSpec;
import org.postgresql.copy.CopyDual;

/**
 * The options with which pgoutput is started.
 *
 * @param name the name of the slot and of the publication
 * @param forOutput whether users' logical messages and each change's LSN are wanted. Transactions in progress are then
 *     not streamed, because the source does not say which subtransaction of a streamed transaction a logical message
 *     belongs to
 * @param withDdl whether the messages of our event triggers are wanted
 * @param streaming whether transactions in progress are streamed
 */
public record PgoutputOptions(String name, boolean forOutput, boolean withDdl, boolean streaming) {
    public PgoutputOptions(SourceSpec spec, boolean forOutput) {
        this(spec.objectName(), forOutput, spec.sourceOptions().capturesDdl(), !forOutput);
    }

    PgoutputOptions withoutStreaming() {
        return new PgoutputOptions(name, forOutput, withDdl, false);
    }

    /** Starts replication on a connection, with the transactions that commit at or after a position. */
    CopyDual start(PgConnection connection, Lsn start) throws SQLException {
        return start(connection, name, start, false);
    }

    /** Starts replication from the named slot, which may be a copy of ours. */
    CopyDual start(PgConnection connection, String slot, Lsn start, boolean binary) throws SQLException {
        String options = options(connection.major(), binary).entrySet().stream()
                .map(option -> option.getKey() + " " + Sql.literal(option.getValue()))
                .collect(joining(", "));
        return connection
                .driver()
                .getCopyAPI()
                .copyDual(
                        "START_REPLICATION SLOT " + Sql.identifier(slot) + " LOGICAL " + start + " (" + options + ")");
    }

    Map<String, String> options(int major, boolean binary) {
        Map<String, String> options = new LinkedHashMap<>();
        options.put("proto_version", major >= 14 ? "2" : "1");
        options.put("publication_names", name);
        if (major >= 14) {
            options.put("streaming", String.valueOf(streaming));
            options.put("binary", String.valueOf(binary));
            options.put("messages", String.valueOf(forOutput || withDdl));
        }
        return options;
    }
}

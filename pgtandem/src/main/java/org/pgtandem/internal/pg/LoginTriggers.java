package org.pgtandem.internal.pg;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.function.BiFunction;
import org.pgtandem.internal.pg.conninfo.ConnectionKeyword;
import org.pgtandem.internal.pg.conninfo.ConnectionSettings;
import org.postgresql.PGProperty;

/**
 * Logs in to one database so that its login triggers do no harm. Those on a target have come from the source, where they
 * have had their say, and must neither add rows nor refuse us. Those on a source run as for anyone.
 *
 * <p>Only a startup option comes early enough, and a server refuses one that it does not know or that our role may not
 * set. So the first login to a target is read-only, which every server allows and in which a trigger can write nothing.
 * If a login fails for its trigger or its option, the other ways are tried.
 *
 * <p>Any thread may use it. The way that worked last is only a hint, so it does not matter whose is kept.
 */
final class LoginTriggers {
    private enum Way {
        READ_ONLY("default_transaction_read_only=on", ""),
        /** The DDL that we then run must reach our own event triggers, in a chain or behind a fence. */
        WITHOUT_TRIGGERS("event_triggers=off", "SET event_triggers = on;"),
        AS_REPLICA("session_replication_role=replica", "SET session_replication_role = origin;"),
        PLAIN("", ""),
        /** For a trigger that writes, in a database that is read-only by default. */
        READ_WRITE("default_transaction_read_only=off", ""),
        /** For a trigger that fails when a fence drops its rows. */
        KEEPING_ROWS("default_transaction_read_only=off -c pgtandem.keep_login_rows=on", "");

        final String option;
        final String afterwards;

        Way(String option, String afterwards) {
            this.option = option;
            this.afterwards = afterwards;
        }
    }

    private static final int FIRST_WITH_LOGIN_TRIGGERS = 17;

    /** An option that is not allowed, not known, or not passed on by a pooler. */
    private static final String[] REFUSED_OPTION = {DatabaseException.INSUFFICIENT_PRIVILEGE, "42704", "08P01", "0A000"
    };

    private final List<Way> ways;
    private volatile Way preferred;

    LoginTriggers(Side side, ConnectionSettings settings) {
        List<Way> usable = new ArrayList<>(
                side == Side.TARGET ? List.of(Way.values()) : List.of(Way.PLAIN, Way.READ_WRITE, Way.KEEPING_ROWS));
        if (settings.is(ConnectionKeyword.TARGET_SESSION_ATTRS, "read-write")
                || settings.is(ConnectionKeyword.TARGET_SESSION_ATTRS, "read-only")) {
            // The host is chosen by that very setting.
            usable.remove(Way.READ_ONLY);
        }
        this.ways = List.copyOf(usable);
        this.preferred = ways.get(0);
    }

    /** @param connect takes the driver's properties, and a script for the start of the session */
    PgConnection open(Properties properties, BiFunction<Properties, String, PgConnection> connect) {
        List<Way> order = new ArrayList<>(ways);
        Way first = preferred;
        order.remove(first);
        order.add(0, first);
        DatabaseException telling = null;
        for (Way way : order) {
            try {
                PgConnection connection = connect.apply(withOption(properties, way), way.afterwards);
                preferred = way == Way.READ_ONLY ? bestFor(connection) : way;
                return connection;
            } catch (DatabaseException failure) {
                if (!failure.hasContext() && (way == Way.PLAIN || !failure.hasState(REFUSED_OPTION))) {
                    throw failure;
                }
                if (telling == null || way == Way.PLAIN) {
                    telling = failure;
                }
            }
        }
        throw requireNonNull(telling);
    }

    private static Way bestFor(PgConnection connection) {
        if (connection.major() < FIRST_WITH_LOGIN_TRIGGERS) {
            return Way.PLAIN;
        }
        return "on".equals(connection.driver().getParameterStatus("is_superuser"))
                ? Way.WITHOUT_TRIGGERS
                : Way.READ_ONLY;
    }

    private static Properties withOption(Properties properties, Way way) {
        if (way.option.isEmpty()) {
            return properties;
        }
        Properties all = new Properties();
        all.putAll(properties);
        all.merge(PGProperty.OPTIONS.getName(), "-c " + way.option, (earlier, ours) -> earlier + " " + ours);
        return all;
    }
}

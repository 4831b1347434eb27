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
 * Logs in to one database so that its login event triggers do no harm. A target's login triggers were copied from the
 * source, where they have already run, so they must neither add rows nor refuse our login. A source's login triggers
 * run as they do for any client.
 *
 * <p>Only a startup option takes effect early enough, and a server refuses an option that is unknown to it or that our
 * role may not set. So the first login to a target is read-only: every server allows that, and a trigger can then write
 * nothing. If a login fails because of a trigger or its option, the other modes are tried.
 *
 * <p>Any thread may use it. The mode that worked last is only a hint, so a race to set it is harmless.
 */
final class LoginTriggers {
    /** A startup option, and the script that undoes it after the login if the usual session settings do not. */
    private enum LoginMode {
        READ_ONLY("default_transaction_read_only=on", ""),
        /**
         * Event triggers are turned on again after the login, because our own must see the DDL that we run when the
         * database is itself a source or is fenced.
         */
        WITHOUT_TRIGGERS("event_triggers=off", "SET event_triggers = on;"),
        AS_REPLICA("session_replication_role=replica", "SET session_replication_role = origin;"),
        PLAIN("", ""),
        /** For a login trigger that writes, in a database that is read-only by default. */
        READ_WRITE("default_transaction_read_only=off", ""),
        /** For a login trigger that fails when a fence discards the rows that it writes. */
        KEEPING_ROWS("default_transaction_read_only=off -c pgtandem.keep_login_rows=on", "");

        final String option;
        final String afterLogin;

        LoginMode(String option, String afterLogin) {
            this.option = option;
            this.afterLogin = afterLogin;
        }
    }

    private static final int FIRST_WITH_LOGIN_TRIGGERS = 17;

    /** The SQLSTATEs for a startup option that is not allowed, is unknown, or is not passed on by a pooler. */
    private static final String[] REFUSED_OPTION = {DatabaseException.INSUFFICIENT_PRIVILEGE, "42704", "08P01", "0A000"
    };

    private final List<LoginMode> modes;
    private volatile LoginMode preferred;

    LoginTriggers(Side side, ConnectionSettings settings) {
        List<LoginMode> usable = new ArrayList<>(
                side == Side.TARGET
                        ? List.of(LoginMode.values())
                        : List.of(LoginMode.PLAIN, LoginMode.READ_WRITE, LoginMode.KEEPING_ROWS));
        if (settings.is(ConnectionKeyword.TARGET_SESSION_ATTRS, "read-write")
                || settings.is(ConnectionKeyword.TARGET_SESSION_ATTRS, "read-only")) {
            // These values choose the host by transaction_read_only, which a read-only login would change.
            usable.remove(LoginMode.READ_ONLY);
        }
        this.modes = List.copyOf(usable);
        this.preferred = modes.get(0);
    }

    /**
     * Connects, trying the modes in turn.
     *
     * @param connect opens a connection from the driver's properties and a script to run at the start of the session
     */
    PgConnection open(Properties properties, BiFunction<Properties, String, PgConnection> connect) {
        List<LoginMode> order = new ArrayList<>(modes);
        LoginMode first = preferred;
        order.remove(first);
        order.add(0, first);
        DatabaseException failureToReport = null;
        for (LoginMode mode : order) {
            try {
                PgConnection connection = connect.apply(withOption(properties, mode), mode.afterLogin);
                preferred = mode == LoginMode.READ_ONLY ? bestFor(connection) : mode;
                return connection;
            } catch (DatabaseException failure) {
                if (!failure.hasContext() && (mode == LoginMode.PLAIN || !failure.hasState(REFUSED_OPTION))) {
                    throw failure;
                }
                if (failureToReport == null || mode == LoginMode.PLAIN) {
                    failureToReport = failure;
                }
            }
        }
        throw requireNonNull(failureToReport);
    }

    private static LoginMode bestFor(PgConnection connection) {
        if (connection.major() < FIRST_WITH_LOGIN_TRIGGERS) {
            return LoginMode.PLAIN;
        }
        return "on".equals(connection.driver().getParameterStatus("is_superuser"))
                ? LoginMode.WITHOUT_TRIGGERS
                : LoginMode.READ_ONLY;
    }

    private static Properties withOption(Properties properties, LoginMode mode) {
        if (mode.option.isEmpty()) {
            return properties;
        }
        Properties all = new Properties();
        all.putAll(properties);
        all.merge(PGProperty.OPTIONS.getName(), "-c " + mode.option, (earlier, ours) -> earlier + " " + ours);
        return all;
    }
}

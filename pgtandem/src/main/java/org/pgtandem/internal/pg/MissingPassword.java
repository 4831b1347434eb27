package org.pgtandem.internal.pg;

import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.pg.conninfo.ConnectionSettings;
import org.pgtandem.internal.pg.conninfo.PasswordFile;
import org.postgresql.plugin.AuthenticationPlugin;
import org.postgresql.plugin.AuthenticationRequestType;
import org.postgresql.util.PSQLException;
import org.postgresql.util.PSQLState;

/**
 * The driver's authentication plugin for when no password was given. If the server requests one, it fails with a
 * message that says where to put it. Public only because the driver creates it by reflection.
 */
public final class MissingPassword implements AuthenticationPlugin {
    private final ConnectionSettings settings = ConnectionAttempt.current().settings();

    public MissingPassword() {}

    @Override
    public char @Nullable [] getPassword(AuthenticationRequestType type) throws PSQLException {
        if (type == AuthenticationRequestType.GSS) {
            return null; // Kerberos needs no password
        }
        PasswordFile file = settings.passwordFile();
        String advice = file.whyIgnored()
                .orElse("put it in the connection string, in PGPASSWORD or in \"%s\"".formatted(file.path()));
        throw new PSQLException(
                "the server asks for the password of \"%s\", and none was given; %s".formatted(settings.user(), advice),
                PSQLState.INVALID_PASSWORD);
    }
}

package org.pgtandem.internal.pg.conninfo;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.internal.pg.tls.TlsFiles;

/**
 * A setting in use that libpq 13 lacks. A libpq that is too old silently ignores its variable, or misreads its value.
 *
 * @param setting the setting as the user would write it, without any secret
 * @param since the first major version of libpq that has it
 * @param alternative what to do other than install a later libpq, as a clause
 */
public record LibpqFeature(String setting, int since, String alternative) {
    public static List<LibpqFeature> usedBy(ConnectionSettings settings) {
        List<LibpqFeature> used = new ArrayList<>();
        if (settings.get(ConnectionKeyword.SSLCRLDIR).isPresent()) {
            used.add(new LibpqFeature("sslcrldir", 14, "put the lists into one file and name it with sslcrl"));
        }
        if (settings.get(ConnectionKeyword.REQUIRE_AUTH).isPresent()) {
            used.add(new LibpqFeature("require_auth", 16, "ask for SCRAM with channel_binding=require instead"));
        }
        if (settings.is(ConnectionKeyword.SSLCERTMODE, "disable")) {
            used.add(new LibpqFeature("sslcertmode=disable", 16, "remove it, and the client certificate too"));
        }
        if (settings.is(ConnectionKeyword.SSLROOTCERT, TlsFiles.SYSTEM_ROOTS)) {
            used.add(new LibpqFeature(
                    "sslrootcert=system",
                    16,
                    "set sslrootcert to the system's file, such as /etc/ssl/certs/ca-certificates.crt"));
        }
        if (settings.is(ConnectionKeyword.SSLNEGOTIATION, "direct")) {
            used.add(new LibpqFeature("sslnegotiation=direct", 17, "remove it"));
        }
        return used;
    }
}

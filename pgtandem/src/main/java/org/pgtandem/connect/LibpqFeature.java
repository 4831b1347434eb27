package org.pgtandem.connect;

import java.util.ArrayList;
import java.util.List;

/**
 * A setting in use that libpq 13 lacks. Such a libpq passes over its variable in silence, or misreads its value.
 *
 * @param setting as the user would write it, without any secret
 * @param since the first major version of libpq that has it
 * @param instead what to do other than install a later libpq, as a clause
 */
public record LibpqFeature(String setting, int since, String instead) {
    static List<LibpqFeature> usedBy(Settings settings) {
        List<LibpqFeature> used = new ArrayList<>();
        if (settings.get(Keyword.SSLCRLDIR).isPresent()) {
            used.add(new LibpqFeature("sslcrldir", 14, "put the lists into one file and name it with sslcrl"));
        }
        if (settings.get(Keyword.REQUIRE_AUTH).isPresent()) {
            used.add(new LibpqFeature("require_auth", 16, "ask for SCRAM with channel_binding=require instead"));
        }
        if (settings.is(Keyword.SSLCERTMODE, "disable")) {
            used.add(new LibpqFeature("sslcertmode=disable", 16, "remove it, and the client certificate too"));
        }
        if (settings.is(Keyword.SSLROOTCERT, TlsFiles.SYSTEM_ROOTS)) {
            used.add(new LibpqFeature(
                    "sslrootcert=system",
                    16,
                    "set sslrootcert to the system's file, such as /etc/ssl/certs/ca-certificates.crt"));
        }
        if (settings.is(Keyword.SSLNEGOTIATION, "direct")) {
            used.add(new LibpqFeature("sslnegotiation=direct", 17, "remove it"));
        }
        return used;
    }
}

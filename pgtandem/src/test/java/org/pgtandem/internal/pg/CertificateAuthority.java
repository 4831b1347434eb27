package org.pgtandem.internal.pg;

import static org.pgtandem.internal.pg.Fixtures.run;

import java.nio.file.Files;
import java.nio.file.Path;

/** A certificate authority in a folder of its own, run by the openssl program. */
final class CertificateAuthority {
    private final Path directory;

    CertificateAuthority(Path directory) throws Exception {
        this.directory = Files.createDirectories(directory);
        Files.writeString(file("index"), "");
        Files.writeString(file("ca.conf"), "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\n");
        openssl("req -x509 -newkey rsa:2048 -nodes -keyout root.key -out root.crt -days 2 -subj /CN="
                + directory.getFileName());
    }

    /** Makes name.key, in PKCS#8 form, and name.crt. */
    void issue(String name, String commonName, String keyOptions) throws Exception {
        Files.writeString(file("extensions"), "subjectAltName=DNS:" + commonName);
        openssl("req -newkey %s -nodes -keyout %s.key -out request -subj /CN=%s"
                .formatted(keyOptions, name, commonName));
        openssl("x509 -req -in request -CA root.crt -CAkey root.key -CAcreateserial -days 2 -extfile extensions -out "
                + name + ".crt");
    }

    void revoke(String name) throws Exception {
        openssl("ca -config ca.conf -cert root.crt -keyfile root.key -revoke " + name + ".crt");
    }

    Path revocationList() throws Exception {
        openssl("ca -config ca.conf -cert root.crt -keyfile root.key -gencrl -crldays 2 -out root.crl");
        return file("root.crl");
    }

    Path file(String name) {
        return directory.resolve(name);
    }

    void openssl(String arguments) throws Exception {
        run(new ProcessBuilder(("openssl " + arguments).split(" ")).directory(directory.toFile()));
    }
}

package org.pgtandem.internal.pg.tls;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.cert.CRL;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.pgtandem.internal.pg.conninfo.ConnectionKeyword;
import org.pgtandem.internal.pg.conninfo.ConnectionSettings;
import org.pgtandem.internal.pg.conninfo.InvalidSettingException;
import org.pgtandem.internal.pg.conninfo.TextFile;

/** The files that libpq would use for TLS. They are read at each call, so that a long run picks up renewed ones. */
public final class TlsFiles {
    public static final String SYSTEM_ROOTS = "system";

    private final ConnectionSettings settings;

    public TlsFiles(ConnectionSettings settings) {
        this.settings = settings;
    }

    public Path rootFile() {
        return settings.path(ConnectionKeyword.SSLROOTCERT, ".postgresql/root.crt");
    }

    public Path revocationFile() {
        return settings.path(ConnectionKeyword.SSLCRL, ".postgresql/root.crl");
    }

    public Path certificateFile() {
        return settings.path(ConnectionKeyword.SSLCERT, ".postgresql/postgresql.crt");
    }

    public Path keyFile() {
        return settings.path(ConnectionKeyword.SSLKEY, ".postgresql/postgresql.key");
    }

    public boolean usesSystemRoots() {
        return settings.is(ConnectionKeyword.SSLROOTCERT, SYSTEM_ROOTS);
    }

    /** Reads everything once, so that a bad file is reported before any connection is tried. */
    public void check() {
        if (!roots().isEmpty()) {
            revocationLists();
        }
        clientIdentity();
    }

    /**
     * Returns the certificate authorities to trust. An empty list means the JDK's own under {@code sslrootcert=system},
     * and otherwise no verification.
     */
    List<X509Certificate> roots() {
        if (usesSystemRoots()) {
            return settings.environment()
                    .get("SSL_CERT_FILE")
                    .map(name -> certificates(Path.of(name), "root certificate file"))
                    .orElse(List.of());
        }
        if (Files.exists(rootFile())) {
            return certificates(rootFile(), "root certificate file");
        }
        if (settings.verifiesServer()) {
            throw new InvalidSettingException(
                    "sslmode=%s needs the root certificate file \"%s\", which does not exist"
                            .formatted(settings.sslMode(), rootFile()),
                    "Set sslrootcert to the file of the server's authority, or to \"system\" for a public one.");
        }
        return List.of();
    }

    List<CRL> revocationLists() {
        List<CRL> lists = new ArrayList<>();
        Optional<String> directory = settings.get(ConnectionKeyword.SSLCRLDIR);
        if (settings.get(ConnectionKeyword.SSLCRL).isPresent()
                || (directory.isEmpty() && Files.exists(revocationFile()))) {
            lists.addAll(revocationListsIn(revocationFile()));
        }
        directory.ifPresent(
                name -> hashedFilesIn(Path.of(name)).forEach(file -> lists.addAll(revocationListsIn(file))));
        return lists;
    }

    public Optional<ClientIdentity> clientIdentity() {
        if (settings.is(ConnectionKeyword.SSLCERTMODE, "disable") || !Files.exists(certificateFile())) {
            return Optional.empty();
        }
        List<X509Certificate> chain = certificates(certificateFile(), "certificate file");
        KeyFile key = new KeyFile(
                keyFile(), settings.get(ConnectionKeyword.SSLPASSWORD).orElse(""));
        return Optional.of(new ClientIdentity(chain, key.read(chain.get(0).getPublicKey())));
    }

    private static List<X509Certificate> certificates(Path file, String description) {
        List<X509Certificate> certificates = new ArrayList<>();
        try {
            for (ByteArrayInputStream encoded : contents(file, description, "CERTIFICATE")) {
                certificates.add((X509Certificate)
                        CertificateFactory.getInstance("X.509").generateCertificate(encoded));
            }
            return certificates;
        } catch (GeneralSecurityException | IllegalArgumentException e) {
            throw notPem(file, description, "CERTIFICATE");
        }
    }

    private static List<CRL> revocationListsIn(Path file) {
        List<CRL> lists = new ArrayList<>();
        try {
            for (ByteArrayInputStream encoded : contents(file, "revocation list", "X509 CRL")) {
                lists.add(CertificateFactory.getInstance("X.509").generateCRL(encoded));
            }
            return lists;
        } catch (GeneralSecurityException | IllegalArgumentException e) {
            throw notPem(file, "revocation list", "X509 CRL");
        }
    }

    /** Returns the decoded PEM blocks with a label, and throws if there is none. */
    private static List<ByteArrayInputStream> contents(Path file, String description, String label) {
        List<ByteArrayInputStream> blocks = PemBlock.allIn(TextFile.read(file, description)).stream()
                .filter(block -> block.label().endsWith(label))
                .map(block -> new ByteArrayInputStream(block.bytes()))
                .toList();
        if (blocks.isEmpty()) {
            throw notPem(file, description, label);
        }
        return blocks;
    }

    private static List<Path> hashedFilesIn(Path directory) {
        InvalidSettingException none = new InvalidSettingException(
                "found no revocation list in the sslcrldir \"%s\"".formatted(directory),
                "Put the lists there, then run: openssl rehash " + directory);
        try (Stream<Path> files = Files.list(directory)) {
            List<Path> lists = files.filter(file -> file.toString().matches(".*\\.r[0-9]+"))
                    .toList();
            if (lists.isEmpty()) {
                throw none;
            }
            return lists;
        } catch (IOException e) {
            throw none;
        }
    }

    private static InvalidSettingException notPem(Path file, String description, String label) {
        return new InvalidSettingException(
                "the %s \"%s\" is damaged or not in PEM form".formatted(description, file),
                "Use a file with a block that begins -----BEGIN %s-----.".formatted(label));
    }
}

package org.pgtandem.internal.pg.tls;

import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CRL;
import java.security.cert.CertStore;
import java.security.cert.CollectionCertStoreParameters;
import java.security.cert.PKIXBuilderParameters;
import java.security.cert.TrustAnchor;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.stream.Collectors;
import javax.net.ssl.CertPathTrustManagerParameters;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import org.postgresql.ssl.NonValidatingFactory;

/**
 * Decides which server certificates to accept. As in libpq, a root certificate file that exists is used under every
 * sslmode.
 */
public final class ServerTrust {
    private ServerTrust() {}

    public static TrustManager[] managers(TlsFiles files) throws GeneralSecurityException {
        List<X509Certificate> roots = files.roots();
        if (roots.isEmpty() && !files.usesSystemRoots()) {
            return new TrustManager[] {new NonValidatingFactory.NonValidatingTM()};
        }
        TrustManagerFactory factory = TrustManagerFactory.getInstance("PKIX");
        if (roots.isEmpty()) {
            factory.init((KeyStore) null);
        } else {
            factory.init(new CertPathTrustManagerParameters(parameters(roots, files.revocationLists())));
        }
        return factory.getTrustManagers();
    }

    private static PKIXBuilderParameters parameters(List<X509Certificate> roots, List<CRL> revocationLists)
            throws GeneralSecurityException {
        PKIXBuilderParameters parameters = new PKIXBuilderParameters(
                roots.stream().map(root -> new TrustAnchor(root, null)).collect(Collectors.toSet()), null);
        parameters.setRevocationEnabled(!revocationLists.isEmpty());
        parameters.addCertStore(
                CertStore.getInstance("Collection", new CollectionCertStoreParameters(revocationLists)));
        return parameters;
    }
}

package org.pgtandem.internal.pg.tls;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.AlgorithmParameters;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.spec.InvalidKeySpecException;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.HexFormat;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.crypto.Cipher;
import javax.crypto.EncryptedPrivateKeyInfo;
import javax.crypto.SecretKeyFactory;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.PBEKeySpec;
import javax.crypto.spec.SecretKeySpec;
import org.pgtandem.internal.pg.conninfo.InvalidSettingException;
import org.pgtandem.internal.pg.conninfo.TextFile;

/** A client's private key as OpenSSL writes it: PKCS#8, PKCS#1 or SEC 1, in PEM (perhaps encrypted) or DER. */
final class KeyFile {
    private static final Pattern TRADITIONAL_CIPHER =
            Pattern.compile("(?:AES-(128|192|256)|DES-EDE3)-CBC,(\\p{XDigit}+)");
    private static final int TRIPLE_DES_KEY_BYTES = 24;
    private static final int SALT_BYTES = 8;
    private static final String DESCRIPTION = "private key file";

    private final Path path;
    private final String password;

    /** The password is empty if none was given. */
    KeyFile(Path path, String password) {
        this.path = path;
        this.password = password;
    }

    /** Reads the private key that belongs to a certificate's public key. */
    PrivateKey read(PublicKey publicKey) {
        byte[] bytes = TextFile.bytes(path, DESCRIPTION);
        // A key in DER is binary. Any other file must be text, and TextFile.read reports it if it is not.
        String text = Der.beginsWithSequence(bytes) ? new String(bytes, UTF_8) : TextFile.read(path, DESCRIPTION);
        Optional<PemBlock> block = PemBlock.allIn(text).stream()
                .filter(candidate -> candidate.label().endsWith("PRIVATE KEY"))
                .findFirst();
        boolean encrypted = block.filter(KeyFile::isEncrypted).isPresent();
        if (encrypted && password.isEmpty()) {
            throw new InvalidSettingException(
                    "the private key \"%s\" is encrypted".formatted(path), "Give its sslpassword.");
        }
        try {
            refuseOpenAccess();
            return toKey(block.isPresent() ? decrypted(block.get()) : bytes, publicKey);
        } catch (GeneralSecurityException | IOException | IllegalArgumentException e) {
            throw encrypted ? undecryptable() : unreadable(publicKey);
        }
    }

    /**
     * Refuses a key file that other users can access, by libpq's rule, which pg_dump would apply later anyway. Only a
     * file that root owns may be readable by its group.
     */
    private void refuseOpenAccess() throws IOException {
        if (!path.getFileSystem().supportedFileAttributeViews().contains("posix")) {
            return;
        }
        PosixFileAttributes attributes = Files.readAttributes(path, PosixFileAttributes.class);
        String allowed = attributes.owner().getName().equals("root") ? "....-----" : "...------";
        if (!PosixFilePermissions.toString(attributes.permissions()).matches(allowed)) {
            throw new InvalidSettingException(
                    "others have access to the private key \"%s\"".formatted(path), "Run: chmod 600 " + path);
        }
    }

    private static PrivateKey toKey(byte[] encoded, PublicKey publicKey) throws GeneralSecurityException {
        KeyFactory factory = KeyFactory.getInstance(publicKey.getAlgorithm());
        try {
            return factory.generatePrivate(new PKCS8EncodedKeySpec(encoded));
        } catch (InvalidKeySpecException notPkcs8) {
            return factory.generatePrivate(new PKCS8EncodedKeySpec(Der.pkcs8(encoded, publicKey.getEncoded())));
        }
    }

    private static boolean isEncrypted(PemBlock block) {
        return block.label().startsWith("ENCRYPTED") || block.header("DEK-Info").isPresent();
    }

    private byte[] decrypted(PemBlock block) throws GeneralSecurityException, IOException {
        Optional<String> cipher = block.header("DEK-Info");
        if (cipher.isPresent()) {
            return decryptTraditional(block.bytes(), cipher.get());
        }
        return isEncrypted(block) ? decryptPkcs8(block.bytes()) : block.bytes();
    }

    private byte[] decryptPkcs8(byte[] encoded) throws GeneralSecurityException, IOException {
        EncryptedPrivateKeyInfo info = new EncryptedPrivateKeyInfo(encoded);
        AlgorithmParameters parameters = info.getAlgParameters();
        // For PBES2, the JDK gives the cipher's name only as the text of its parameters.
        String algorithm = info.getAlgName().equals("PBES2") ? String.valueOf(parameters) : info.getAlgName();
        Cipher cipher = Cipher.getInstance(algorithm);
        cipher.init(
                Cipher.DECRYPT_MODE,
                SecretKeyFactory.getInstance(algorithm).generateSecret(new PBEKeySpec(password.toCharArray())),
                parameters);
        return cipher.doFinal(info.getEncryptedData());
    }

    private byte[] decryptTraditional(byte[] encrypted, String header) throws GeneralSecurityException {
        Matcher matcher = TRADITIONAL_CIPHER.matcher(header);
        if (!matcher.matches()) {
            throw new NoSuchAlgorithmException(header);
        }
        boolean aes = matcher.group(1) != null;
        int keyBytes = aes ? Integer.parseInt(matcher.group(1)) / Byte.SIZE : TRIPLE_DES_KEY_BYTES;
        byte[] vector = HexFormat.of().parseHex(matcher.group(2));
        Cipher cipher = Cipher.getInstance(aes ? "AES/CBC/PKCS5Padding" : "DESede/CBC/PKCS5Padding");
        cipher.init(
                Cipher.DECRYPT_MODE,
                new SecretKeySpec(stretchPassword(vector, keyBytes), 0, keyBytes, aes ? "AES" : "DESede"),
                new IvParameterSpec(vector));
        return cipher.doFinal(encrypted);
    }

    /**
     * Derives the cipher's key as OpenSSL's traditional format prescribes: chained MD5 over the password and the start
     * of the initialization vector.
     */
    private byte[] stretchPassword(byte[] vector, int keyBytes) throws NoSuchAlgorithmException {
        MessageDigest md5 = MessageDigest.getInstance("MD5");
        ByteArrayOutputStream key = new ByteArrayOutputStream();
        while (key.size() < keyBytes) {
            md5.update(password.getBytes(UTF_8));
            md5.update(vector, 0, SALT_BYTES);
            byte[] digest = md5.digest();
            key.writeBytes(digest);
            md5.update(digest);
        }
        return key.toByteArray();
    }

    private InvalidSettingException undecryptable() {
        return new InvalidSettingException(
                "could not decrypt the private key \"%s\"".formatted(path),
                "Check sslpassword. If it is right, Java lacks the cipher; encrypt the key again with: "
                        + "openssl pkcs8 -topk8 -v2 aes-256-cbc -in " + path);
    }

    private InvalidSettingException unreadable(PublicKey publicKey) {
        return new InvalidSettingException(
                "\"%s\" does not hold the %s private key that the certificate needs"
                        .formatted(path, publicKey.getAlgorithm()),
                "Set sslkey to the certificate's key, in PEM form. Unpack a PKCS#12 file with: openssl pkcs12 -nodes");
    }
}

package org.pgtandem.internal.pg.tls;

import java.io.ByteArrayOutputStream;
import java.math.BigInteger;
import java.util.Arrays;

/** Just enough ASN.1 to convert OpenSSL's traditional private keys to PKCS#8, the only form that the JDK reads. */
final class Der {
    private static final int OCTET_STRING = 0x04;
    private static final int SEQUENCE = 0x30;
    private static final int LONG_LENGTH = 0x80;

    private Der() {}

    /** Returns whether the bytes begin with a SEQUENCE tag, as every private key in DER does. */
    static boolean beginsWithSequence(byte[] bytes) {
        return bytes.length > 0 && bytes[0] == SEQUENCE;
    }

    /**
     * Wraps an RSA (PKCS#1) or EC (SEC 1) private key in PKCS#8. The algorithm identifier is copied from the public
     * key, which has the same algorithm and curve.
     */
    static byte[] pkcs8(byte[] traditionalKey, byte[] publicKeyInfo) {
        byte[] version = {0x02, 1, 0};
        int algorithmStart = contentStart(publicKeyInfo, 0);
        byte[] algorithm = Arrays.copyOfRange(publicKeyInfo, algorithmStart, end(publicKeyInfo, algorithmStart));
        return element(SEQUENCE, version, algorithm, element(OCTET_STRING, traditionalKey));
    }

    private static int contentStart(byte[] encoded, int element) {
        int first = encoded[element + 1] & 0xff;
        return element + 2 + (first < LONG_LENGTH ? 0 : first - LONG_LENGTH);
    }

    private static int end(byte[] encoded, int element) {
        int start = contentStart(encoded, element);
        int lengthBytes = start - element - 2;
        return start
                + (lengthBytes == 0
                        ? encoded[element + 1]
                        : new BigInteger(1, encoded, element + 2, lengthBytes).intValue());
    }

    private static byte[] element(int tag, byte[]... parts) {
        int length = Arrays.stream(parts).mapToInt(part -> part.length).sum();
        ByteArrayOutputStream encoded = new ByteArrayOutputStream();
        encoded.write(tag);
        int lengthBytes = Integer.BYTES - Integer.numberOfLeadingZeros(length | 1) / Byte.SIZE;
        if (length >= LONG_LENGTH) {
            encoded.write(LONG_LENGTH + lengthBytes);
        }
        for (int index = lengthBytes - 1; index >= 0; index--) {
            encoded.write(length >> (index * Byte.SIZE));
        }
        Arrays.stream(parts).forEach(encoded::writeBytes);
        return encoded.toByteArray();
    }
}

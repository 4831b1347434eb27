package org.pgtandem.decode;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;
import org.pgtandem.catalog.Layout;

/**
 * The stream's description of a table, which holds for the changes that follow it.
 *
 * @param signature comparable with {@link Layout#signature}
 * @param identityPlaces the columns that an old row carries
 */
public record RelationMessage(
        long oid, boolean fullIdentity, String signature, List<Integer> identityPlaces, Message message) {
    public static final byte TYPE = 'R';

    public static RelationMessage read(Message message) {
        ByteBuffer body = ByteBuffer.wrap(message.bytes(), message.start(), message.length());
        long oid = Integer.toUnsignedLong(body.getInt());
        nameAsHex(body); // the schema
        nameAsHex(body); // the table
        boolean fullIdentity = body.get() == 'f';
        List<String> columns = new ArrayList<>();
        List<Integer> identityPlaces = new ArrayList<>();
        for (int place = 0, count = body.getShort(); place < count; place++) {
            if ((body.get() & 1) != 0) {
                identityPlaces.add(place);
            }
            columns.add(nameAsHex(body) + ":" + Integer.toUnsignedString(body.getInt()) + ":" + body.getInt());
        }

        return new RelationMessage(oid, fullIdentity, Layout.signatureOf(columns), identityPlaces, message);
    }

    /** Whether changes under this description can be read with a layout, and identify rows as it expects. */
    public boolean fits(Layout layout) {
        if (!signature.equals(layout.signature())) {
            return false;
        }
        return fullIdentity
                || (!layout.key().isEmpty()
                        && identityPlaces.equals(IntStream.of(layout.places(layout.key()))
                                .boxed()
                                .toList()));
    }

    /** Names come in the database's encoding, so they are compared as bytes. */
    private static String nameAsHex(ByteBuffer body) {
        StringBuilder hex = new StringBuilder();
        for (byte next = body.get(); next != 0; next = body.get()) {
            HexFormat.of().toHexDigits(hex, next);
        }
        return hex.toString();
    }
}

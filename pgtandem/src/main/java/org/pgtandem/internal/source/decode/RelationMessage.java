package org.pgtandem.internal.source.decode;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;
import org.pgtandem.internal.pg.catalog.TableName;
import org.pgtandem.internal.source.TableLayout;
import org.pgtandem.internal.source.ddl.DdlCapture;

/**
 * A pgoutput Relation message, which describes a table for the changes that follow it.
 *
 * @param signature comparable with {@link TableLayout#signature}
 * @param isDdlLog whether the table is the one in which our triggers record DDL
 * @param identityIndexes the indexes of the replica identity's columns, which an old row contains
 */
public record RelationMessage(
        long oid,
        boolean isDdlLog,
        boolean fullIdentity,
        String signature,
        List<Integer> identityIndexes,
        Message message) {
    public static final byte TYPE = 'R';

    private static final String DDL_LOG = HexFormat.of()
            .formatHex((DdlCapture.LOG_TABLE.schema() + "\0" + DdlCapture.LOG_TABLE.name())
                    .getBytes(StandardCharsets.US_ASCII));

    /** A column. Its name is correct only if the stream is in UTF-8. */
    public record Field(String name, long type, int modifier) {}

    /**
     * The message's contents with the names decoded.
     *
     * @param identity {@code pg_class.relreplident}
     */
    public record Decoded(TableName name, char identity, List<Field> fields) {}

    public static RelationMessage read(Message message) {
        ByteBuffer body = message.body();
        long oid = Integer.toUnsignedLong(body.getInt());
        boolean isDdlLog = DDL_LOG.equals(nameAsHex(body) + "00" + nameAsHex(body));
        boolean fullIdentity = body.get() == 'f';
        List<String> columns = new ArrayList<>();
        List<Integer> identityIndexes = new ArrayList<>();
        for (int index = 0, count = body.getShort(); index < count; index++) {
            if ((body.get() & 1) != 0) {
                identityIndexes.add(index);
            }
            columns.add(nameAsHex(body) + ":" + Integer.toUnsignedString(body.getInt()) + ":" + body.getInt());
        }

        return new RelationMessage(
                oid, isDdlLog, fullIdentity, TableLayout.signatureOf(columns), identityIndexes, message);
    }

    /** Decodes the whole message, including the names. The stream must be in UTF-8. */
    public Decoded decode() {
        ByteBuffer body = message.body();
        body.getInt();
        TableName name = new TableName(Message.text(body), Message.text(body));
        char identity = (char) body.get();
        List<Field> fields = new ArrayList<>();
        for (int remaining = body.getShort(); remaining > 0; remaining--) {
            body.get();
            fields.add(new Field(Message.text(body), Integer.toUnsignedLong(body.getInt()), body.getInt()));
        }
        return new Decoded(name, identity, fields);
    }

    /**
     * Returns whether the changes that follow this message have the layout's columns, and identify rows as the layout
     * expects.
     */
    public boolean matches(TableLayout layout) {
        if (!signature.equals(layout.signature())) {
            return false;
        }
        return fullIdentity
                || (!layout.key().isEmpty()
                        && identityIndexes.equals(IntStream.of(layout.indexesOf(layout.key()))
                                .boxed()
                                .toList()));
    }

    /** Reads a name as hex digits. Names arrive in the database's encoding, so they are compared as bytes. */
    private static String nameAsHex(ByteBuffer body) {
        StringBuilder hex = new StringBuilder();
        for (byte next = body.get(); next != 0; next = body.get()) {
            HexFormat.of().toHexDigits(hex, next);
        }
        return hex.toString();
    }
}

package org.pgtandem.internal.stream;

import org.pgtandem.internal.pg.Lsn;
import org.pgtandem.output.WalPosition;

/** What a destination of ours may know of the positions that it is given, which are opaque to plugins. */
public final class PositionTokens {
    static final String CUT = ":cut";

    private PositionTokens() {}

    public static String streamId(String token) {
        return token.split(":", -1)[1];
    }

    public static WalPosition position(String token) {
        return Events.position(Lsn.parse(token.split(":", -1)[2]));
    }

    /** To start from a position while holding part of a later snapshot. Truncations will then precede the rows. */
    public static String withCutSnapshot(String token) {
        return token + CUT;
    }
}

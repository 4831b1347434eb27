package org.pgtandem.internal.subscription.cutover;

import java.util.Optional;
import org.pgtandem.internal.fence.FenceClaim;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.pg.catalog.DatabaseIdentity;
import org.pgtandem.internal.util.RandomIds;
import org.pgtandem.model.CutoverOptions;

/** The claims of one cutover attempt on the source's fence and on the target's. */
record FenceClaims(FenceClaim onSource, FenceClaim onTarget) {
    static FenceClaims of(CutoverSides sides, CutoverOptions options) {
        String attempt = RandomIds.next();
        Optional<String> reverseId = options.reverse() ? Optional.of(RandomIds.next()) : Optional.empty();
        FenceScopes scopes = FenceScopes.of(sides, options);
        return new FenceClaims(
                claim(sides, Side.SOURCE, scopes, attempt, reverseId),
                claim(sides, Side.TARGET, scopes, attempt, reverseId));
    }

    private static FenceClaim claim(
            CutoverSides sides, Side side, FenceScopes scopes, String attempt, Optional<String> reverseId) {
        boolean onSource = side == Side.SOURCE;
        PgConnection peer = onSource ? sides.target() : sides.source();
        Endpoint address = onSource ? sides.context().target() : sides.context().source();
        return new FenceClaim(
                sides.id(),
                sides.context().name(),
                side,
                DatabaseIdentity.of(peer).key(),
                FenceClaim.Stage.PREPARING,
                attempt,
                reverseId,
                onSource ? scopes.source() : scopes.target(),
                address.toString(),
                onSource ? scopes.target() : scopes.source());
    }
}

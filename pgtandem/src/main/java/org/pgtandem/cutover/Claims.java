package org.pgtandem.cutover;

import java.util.Optional;
import org.pgtandem.catalog.ServerIdentity;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Endpoint;
import org.pgtandem.connect.Side;
import org.pgtandem.fence.Holder;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.state.StoredSubscription;

/** One attempt's claims on the two fences. */
record Claims(Holder onSource, Holder onTarget) {
    static Claims of(Sides sides, CutoverOptions options) {
        String attempt = StoredSubscription.newId();
        Optional<String> wayBack = options.reverse() ? Optional.of(StoredSubscription.newId()) : Optional.empty();
        FenceScopes scopes = FenceScopes.of(sides, options);
        return new Claims(
                claim(sides, Side.SOURCE, scopes, attempt, wayBack),
                claim(sides, Side.TARGET, scopes, attempt, wayBack));
    }

    private static Holder claim(Sides sides, Side side, FenceScopes scopes, String attempt, Optional<String> wayBack) {
        boolean onSource = side == Side.SOURCE;
        Database peer = onSource ? sides.target() : sides.source();
        Endpoint address = onSource ? sides.context().target() : sides.context().source();
        return new Holder(
                sides.id(),
                sides.context().name(),
                side,
                ServerIdentity.of(peer).key(),
                Holder.Stage.PREPARING,
                attempt,
                wayBack,
                onSource ? scopes.source() : scopes.target(),
                address.toString(),
                onSource ? scopes.target() : scopes.source());
    }
}

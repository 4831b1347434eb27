package org.pgtandem.internal.target.globals;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.internal.pg.Endpoint;
import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.pg.Side;
import org.pgtandem.internal.target.store.SharedSource;
import org.pgtandem.internal.target.store.SubscriptionSettings;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;

/** A pair of databases, with the connections that a mirror takes. */
public final class Sides implements AutoCloseable {
    public static final SubscriptionSettings EVERYTHING =
            SubscriptionSettings.of(RunOptions.builder().build());

    final Pair pair;
    public final Db source;
    public final Db target;
    private final List<PgConnection> opened = new ArrayList<>();

    Sides(Server source, Server target) {
        this.pair = new Pair(source, target);
        this.source = pair.source;
        this.target = pair.target;
    }

    public PgConnection openSource(String role) {
        return open(Side.SOURCE, source.as(role));
    }

    public PgConnection openTarget(String role) {
        return open(Side.TARGET, target.as(role));
    }

    public Globals globals(String onSource, String onTarget, SubscriptionSettings settings, String... ignoredSettings) {
        return new Globals(
                openSource(onSource), openTarget(onTarget), settings, Set.of(ignoredSettings), SharedSource.NOTHING);
    }

    public void onBoth(String script) {
        source.sql(script);
        target.sql(script);
    }

    public void assertSame(String query) {
        assertThat(target.sql(query)).isNotEmpty().isEqualTo(source.sql(query));
    }

    static List<String> messages(List<Problem> problems) {
        return problems.stream().map(Problem::message).toList();
    }

    private PgConnection open(Side side, Db db) {
        PgConnection connection = PgConnection.open(Endpoint.parse(side, db.uri(), Map.of()), "pgtandem test");
        opened.add(connection);
        return connection;
    }

    @Override
    public void close() {
        opened.forEach(PgConnection::close);
        pair.close();
    }
}

package org.pgtandem.belongings;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Endpoint;
import org.pgtandem.connect.Side;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Server;
import org.pgtandem.state.Settings;
import org.pgtandem.state.SharedSource;
import org.pgtandem.testing.Db;
import org.pgtandem.testing.Pair;

/** A pair of databases, with the connections that a mirror takes. */
final class Sides implements AutoCloseable {
    static final Settings EVERYTHING = Settings.of(RunOptions.builder().build());

    final Pair pair;
    final Db source;
    final Db target;
    private final List<Database> opened = new ArrayList<>();

    Sides(Server source, Server target) {
        this.pair = new Pair(source, target);
        this.source = pair.source;
        this.target = pair.target;
    }

    Database openSource(String role) {
        return open(Side.SOURCE, source.as(role));
    }

    Database openTarget(String role) {
        return open(Side.TARGET, target.as(role));
    }

    RolesAndSettings carrier(String onSource, String onTarget, Settings settings, String... ignoredSettings) {
        return new RolesAndSettings(
                openSource(onSource), openTarget(onTarget), settings, Set.of(ignoredSettings), SharedSource.NOTHING);
    }

    void onBoth(String script) {
        source.sql(script);
        target.sql(script);
    }

    void assertSame(String query) {
        assertThat(target.sql(query)).isNotEmpty().isEqualTo(source.sql(query));
    }

    static List<String> messages(List<Problem> problems) {
        return problems.stream().map(Problem::message).toList();
    }

    private Database open(Side side, Db db) {
        Database database = Database.open(Endpoint.parse(side, db.uri(), Map.of()), "pgtandem test");
        opened.add(database);
        return database;
    }

    @Override
    public void close() {
        opened.forEach(Database::close);
        pair.close();
    }
}

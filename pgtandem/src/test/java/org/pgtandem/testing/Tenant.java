package org.pgtandem.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.pgtandem.model.CheckReport;
import org.pgtandem.model.Problem;
import org.pgtandem.model.RunOptions;
import org.pgtandem.sandbox.Server;

/** A move between two databases of a managed service, made by a role that is no superuser on either side. */
public final class Tenant implements AutoCloseable {
    private static final AtomicInteger CREATED = new AtomicInteger();
    private static final String HINT_PREFIX = "As an administrator of the ";

    /** The same databases as their superuser sees them. */
    public final Pair admin;

    public final Pair pair;

    /** The role that pgtandem connects as. */
    public final String mover = "mover" + CREATED.incrementAndGet();

    /** Creates the role on both sides with these attributes, and nothing else. */
    public Tenant(Server source, Server target, String attributes) {
        admin = new Pair(source, target);
        pair = new Pair(admin.source.as(mover), admin.target.as(mover));
        Stream.of(source, target)
                .distinct()
                .forEach(server ->
                        new Db(server, "postgres", "postgres").sql("CREATE ROLE " + mover + " LOGIN " + attributes));
    }

    /** Returns a tenant whose role is like a managed service's administrator role, and owns both databases. */
    public static Tenant owning(Server source, Server target) {
        Tenant tenant = new Tenant(source, target, "CREATEROLE CREATEDB REPLICATION IN ROLE pg_signal_backend");
        tenant.onBoth("ALTER DATABASE :DBNAME OWNER TO :mover; GRANT ALL ON SCHEMA public TO :mover WITH GRANT OPTION");
        return tenant;
    }

    /** Runs a script as the superuser, in which {@code :mover} is our role. */
    public void onBoth(String script) {
        List.of(admin.source, admin.target).forEach(db -> db.sql(script.replace(":mover", mover)));
    }

    /** Runs the statements in the problems' hints, as the superuser. Each problem must have some. */
    public void runHints(List<Problem> problems) {
        assertThat(problems).isNotEmpty();
        for (Problem problem : problems) {
            String[] hint = problem.hint().orElse("").split("\n", 2);
            assertThat(hint[0]).as("%s", problem).startsWith(HINT_PREFIX);
            (hint[0].startsWith(HINT_PREFIX + "source") ? admin.source : admin.target).sql(hint[1]);
        }
    }

    public CheckReport check() {
        return pair.subscription().check(RunOptions.defaults());
    }

    /** Compares as the superuser, from whom nothing is hidden. */
    public void assertCatchesUp() {
        pair.await();
        assertThat(admin.target.rows()).isEqualTo(admin.source.rows());
    }

    @Override
    public void close() {
        pair.stop();
        admin.close();
    }
}

package org.pgtandem.engine;

import java.util.Map;
import org.pgtandem.connect.Database;
import org.pgtandem.connect.Sql;
import org.pgtandem.ddl.DdlLog;
import org.pgtandem.model.PgtandemException;
import org.pgtandem.model.Problem;
import org.pgtandem.state.ProblemStore;
import org.pgtandem.state.RequestStore;
import org.pgtandem.state.StoredSubscription;
import org.pgtandem.state.SubscriptionStore;

/** The commands that need only the target: each leaves word for the run, and returns. */
public final class Requests {
    private final Database target;
    private final SubscriptionStore store;
    private final StoredSubscription subscription;

    public Requests(Database target, String name) {
        this.target = target;
        this.store = new SubscriptionStore(target);
        this.subscription = store.require(name);
    }

    public void setPaused(boolean paused) {
        store.setPaused(subscription.id(), paused);
    }

    public void resyncSequences() {
        subscription.requireNotDropping();
        new RequestStore(target, subscription.id()).add(RequestStore.Kind.SEQUENCES, Map.of());
    }

    /** Returns what is passed over. */
    public Problem skip() {
        Problem problem = new ProblemStore(target, subscription.id())
                .all().stream()
                        .filter(ProblemStore.Entry::blocking)
                        .map(ProblemStore.Entry::problem)
                        .filter(each -> each.key()
                                .filter(key -> key.startsWith(DdlLog.KEY_PREFIX))
                                .isPresent())
                        .findFirst()
                        .orElseThrow(
                                () -> PgtandemException.refused(
                                        "no DDL is blocking subscription " + Sql.literal(subscription.name()),
                                        null,
                                        "See `pgtandem status`. The way past a row that cannot be applied is `pgtandem resync`."));
        store.skipDdl(subscription.id(), problem.key().orElseThrow());
        new RequestStore(target, subscription.id()).announce();
        return problem;
    }
}

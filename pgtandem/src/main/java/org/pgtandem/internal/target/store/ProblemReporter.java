package org.pgtandem.internal.target.store;

import java.util.HashMap;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.pgtandem.internal.runtime.SharedConnection;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Logs and stores the errors of work that is retried while the rest of replication continues.
 *
 * <p>Any thread may call it. The methods that store or clear an error are synchronized. The errors are rows on the
 * target, so they survive a crash.
 */
public final class ProblemReporter {
    private static final Logger LOG = LoggerFactory.getLogger(ProblemReporter.class);

    private final SharedConnection target;
    private final String id;
    private final BooleanSupplier schemaIsBehind;
    private final Map<String, String> unresolved = new HashMap<>();
    private volatile long lastRequest;

    /**
     * Reads the stored errors.
     *
     * @param schemaIsBehind whether the target has yet to follow a change of the source's schema. A table's or a step's
     *     failure is then not blocking, as that change may end it
     */
    public ProblemReporter(SharedConnection target, String id, BooleanSupplier schemaIsBehind) {
        this.schemaIsBehind = schemaIsBehind;
        this.target = target;
        this.id = id;
        target.call(connection -> new ProblemStore(connection, id).all())
                .forEach(entry -> unresolved.put(entry.subject(), ""));
    }

    public void setLastRequest(long number) {
        lastRequest = number;
    }

    /**
     * Returns the number of the latest request seen. Read it when an attempt begins, because a failure of that attempt
     * must be reported only to commands that made their request earlier.
     */
    public long lastRequest() {
        return lastRequest;
    }

    public void record(ProblemStore.Entry entry) {
        boolean mayEnd =
                entry.blocking() && !entry.subject().equals(ProblemStore.AUDIT) && schemaIsBehind.getAsBoolean();
        store(mayEnd ? entry.asTransient() : entry);
    }

    private synchronized void store(ProblemStore.Entry entry) {
        String text = entry.problem().toString();
        if (!text.equals(unresolved.put(entry.subject(), text))) {
            LOG.error("{}{}", entry.blocking() ? "blocked: " : "", text);
        }
        target.run(connection -> new ProblemStore(connection, id).record(entry));
    }

    public synchronized void clear(String subject) {
        if (unresolved.remove(subject) != null) {
            target.run(connection -> new ProblemStore(connection, id).clear(subject));
        }
    }
}

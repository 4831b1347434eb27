package org.pgtandem.internal.target.store;

import java.util.HashMap;
import java.util.Map;
import org.pgtandem.internal.pg.PgConnection;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Logs and stores the errors of work that is retried while the rest goes on. Any thread may call it; they take turns
 * on its one connection.
 */
public final class ProblemReporter {
    private static final Logger LOG = LoggerFactory.getLogger(ProblemReporter.class);

    private final ProblemStore store;
    private final Map<String, String> standing = new HashMap<>();
    private volatile long lastRequest;

    public ProblemReporter(PgConnection target, String id) {
        store = new ProblemStore(target, id);
        store.all().forEach(entry -> standing.put(entry.subject(), ""));
    }

    public void sawRequest(long number) {
        lastRequest = number;
    }

    /** Read this as an attempt begins: its failure answers only those who asked before. */
    public long lastRequest() {
        return lastRequest;
    }

    public synchronized void record(ProblemStore.Entry entry) {
        String text = entry.problem().toString();
        if (!text.equals(standing.put(entry.subject(), text))) {
            LOG.error("{}{}", entry.blocking() ? "blocked: " : "", text);
        }
        store.record(entry);
    }

    public synchronized void clear(String subject) {
        if (standing.remove(subject) != null) {
            store.clear(subject);
        }
    }
}

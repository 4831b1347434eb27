package org.pgtandem.generator;

import java.sql.SQLException;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.util.Waits;
import org.pgtandem.testing.Db;

/** Repeats some work on its own thread and connection, and retries after any error from the server. */
final class BackgroundLoop implements AutoCloseable {
    /** One iteration of the loop. */
    interface Work {
        void run(Client client) throws SQLException;
    }

    private final Thread thread;
    private volatile boolean closed;
    private volatile @Nullable RuntimeException failure;

    BackgroundLoop(Db db, long pauseMillis, Work work) {
        thread = new Thread(() -> {
            try (Client client = new Client(db, "SET lock_timeout = 100")) {
                while (!closed) {
                    try {
                        work.run(client);
                    } catch (SQLException transientFailure) {
                        Waits.sleep(100);
                    }
                    Waits.sleep(pauseMillis);
                }
            } catch (RuntimeException thrown) {
                failure = thrown;
            }
        });
        thread.start();
    }

    void throwFailure() {
        RuntimeException thrown = failure;
        if (thrown != null) {
            throw thrown;
        }
    }

    @Override
    public void close() {
        closed = true;
        Waits.joinUninterruptibly(thread);
    }
}

package org.pgtandem.internal.pg.conninfo;

import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.pgtandem.internal.util.Deadline;
import org.pgtandem.model.PgtandemException;

/**
 * A password that the user's code supplies on demand, such as a token that expires.
 *
 * <p>Getting one can take a second, and a command opens many connections, so each password is cached for a minute or
 * until a server rejects it. The monitor is held while the supplier runs, so threads that connect at the same time
 * share one call.
 */
public final class SuppliedPassword {
    private static final Duration CACHE_TIME = Duration.ofMinutes(1);

    private final Supplier<String> supplier;
    private @Nullable String password;
    private Deadline expiry = Deadline.now();

    public SuppliedPassword(Supplier<String> supplier) {
        this.supplier = supplier;
    }

    synchronized String get() {
        if (password == null || expiry.hasPassed()) {
            password = fetch();
            expiry = Deadline.after(CACHE_TIME);
        }
        return password;
    }

    public synchronized void forget() {
        password = null;
    }

    private String fetch() {
        String supplied;
        try {
            supplied = supplier.get();
        } catch (CancellationException stopping) {
            throw stopping;
        } catch (RuntimeException failure) {
            // Show only the class of a foreign exception, because its message may contain a secret.
            throw unavailable(
                    failure instanceof PgtandemException ours
                            ? ours.problem().message()
                            : "its supplier threw " + failure.getClass().getName());
        }
        if (supplied == null || supplied.isEmpty() || supplied.indexOf('\0') >= 0) {
            throw unavailable("it is empty, or holds a zero byte");
        }
        return supplied;
    }

    private static InvalidSettingException unavailable(String reason) {
        return new InvalidSettingException("could not get the password: " + reason, "Check the password command.");
    }
}

package org.pgtandem.internal.util;

import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A value that is computed on first use. For one thread at a time. */
public final class Lazy<T> implements Supplier<T> {
    private final Supplier<T> supplier;
    private @Nullable T value;

    public Lazy(Supplier<T> supplier) {
        this.supplier = supplier;
    }

    @Override
    public T get() {
        if (value == null) {
            value = supplier.get();
        }
        return value;
    }

    /** Forgets the value, and returns it if there was one. */
    public Optional<T> reset() {
        Optional<T> previous = Optional.ofNullable(value);
        value = null;
        return previous;
    }
}

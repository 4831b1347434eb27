package org.pgtandem.sandbox;

/** Work that is done when the JVM exits or gets SIGINT, SIGTERM or SIGHUP, unless it was cancelled. */
final class ExitHook {
    private final Thread thread;

    private ExitHook(Thread thread) {
        this.thread = thread;
    }

    /** Registers the work. If the JVM is already exiting, this does the work at once and throws. */
    static ExitHook register(Runnable work) {
        Thread thread = new Thread(work, "pgtandem-sandbox-exit");
        try {
            Runtime.getRuntime().addShutdownHook(thread);
        } catch (IllegalStateException exiting) {
            work.run();
            throw new SandboxException("cannot start anything while the JVM exits", exiting);
        }
        return new ExitHook(thread);
    }

    void cancel() {
        try {
            Runtime.getRuntime().removeShutdownHook(thread);
        } catch (IllegalStateException exiting) {
            // It is too late to cancel. That is harmless, because every hook's work can be repeated safely.
        }
    }
}

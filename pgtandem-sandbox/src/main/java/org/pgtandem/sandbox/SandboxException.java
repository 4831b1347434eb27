package org.pgtandem.sandbox;

/** PostgreSQL could not be found, installed, started or stopped. The message is meant for the user. */
public final class SandboxException extends RuntimeException {
    private static final long serialVersionUID = 1;

    SandboxException(String message) {
        super(message);
    }

    SandboxException(String message, Throwable cause) {
        super(message + ": " + cause, cause);
    }
}

package org.pgtandem.sandbox;

import java.util.List;

/** How we can run a command that needs root. We use sudo only if the user has asked for that. */
enum Privilege {
    /** Commands run as they are. */
    SUFFICIENT,
    SUDO,
    NONE;

    static final String VARIABLE = "PGTANDEM_SUDO";

    static Privilege ofThisProcess() {
        if (Account.WE_ARE_ROOT) {
            return SUFFICIENT;
        }
        return Boolean.parseBoolean(System.getenv(VARIABLE)) ? SUDO : NONE;
    }

    /**
     * The commands as we must run them.
     *
     * @param purpose what they do, such as "install pgbouncer"
     * @throws SandboxException if we may not run them, with the line for the user to run
     */
    List<String> elevate(String purpose, List<String> commands) {
        return switch (this) {
            case SUFFICIENT -> commands;
            case SUDO -> commands.stream().map(command -> "sudo " + command).toList();
            case NONE ->
                throw new SandboxException("only root can " + purpose + ". Run this and try again, or set " + VARIABLE
                        + "=true to have it run for you:\n  " + String.join(" && ", SUDO.elevate(purpose, commands)));
        };
    }
}

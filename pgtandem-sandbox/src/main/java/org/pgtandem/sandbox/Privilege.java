package org.pgtandem.sandbox;

import java.util.List;

/** How this process can run a command that needs root. It uses sudo only if the user has set {@code PGTANDEM_SUDO}. */
enum Privilege {
    /** Commands run as they are. */
    SUFFICIENT,
    SUDO,
    NONE;

    static final String VARIABLE = "PGTANDEM_SUDO";

    static Privilege ofThisProcess() {
        if (Account.IS_ROOT) {
            return SUFFICIENT;
        }
        return Boolean.parseBoolean(System.getenv(VARIABLE)) ? SUDO : NONE;
    }

    /**
     * Returns the commands in the form in which this process must run them.
     *
     * @param purpose what the commands do, such as "install pgbouncer"
     * @throws SandboxException if this process may not run them. The message has the command line for the user to run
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

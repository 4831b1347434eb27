package org.pgtandem.cli;

import java.sql.SQLException;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

/**
 * The base class of all commands. A command returns an {@link ExitCode}, and {@link Failures} reports its exceptions.
 */
abstract class Subcommand implements Callable<Integer> {
    @Spec
    @Nullable
    CommandSpec spec;

    @Override
    public final Integer call() throws InterruptedException, SQLException {
        Invocation invocation = new Invocation(Objects.requireNonNull(spec));
        invocation.applyLogFormat();
        if (sendsRowsToTarget()) {
            invocation.requireNoMasks();
        }
        return execute(invocation);
    }

    /**
     * Returns whether the command causes rows to be written to the target database, or is a check for a command that
     * does.
     */
    boolean sendsRowsToTarget() {
        return false;
    }

    abstract int execute(Invocation invocation) throws InterruptedException, SQLException;
}

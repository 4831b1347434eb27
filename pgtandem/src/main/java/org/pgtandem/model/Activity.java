package org.pgtandem.model;

import java.time.Instant;
import java.util.List;

/**
 * Live counters of what a subscription or stream has done in this process since it was started. Reading them queries no
 * server. Only the library implements this interface, and later releases may add methods.
 */
public interface Activity {
    /**
     * A DDL command that reached the target or the plugin.
     *
     * @param time when the command committed on the source
     * @param statement the command's text, abbreviated, and without its string literals if one might be a password
     */
    record Ddl(Instant time, String statement) {}

    /** Returns how many existing rows were read from the source, including those of copies that had to start over. */
    long copiedRows();

    /**
     * Returns how many inserts, updates and deletes lie before the target's position, or were delivered to the plugin.
     */
    long changes();

    /** Returns the last few DDL commands, newest first. */
    List<Ddl> recentDdl();

    /**
     * Returns whether this process is waiting to take over from another process that runs the same subscription or
     * stream.
     */
    boolean isStandby();
}

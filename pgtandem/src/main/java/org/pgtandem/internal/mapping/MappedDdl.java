package org.pgtandem.internal.mapping;

import org.pgtandem.internal.source.ddl.DdlCommand;

/**
 * A DDL command as the target or a stream's output may see it.
 *
 * @param replayable whether running its text makes the same change there; false if the text has lost a literal, or may
 *     have a name that the mapping changes
 */
public record MappedDdl(DdlCommand command, boolean replayable) {}

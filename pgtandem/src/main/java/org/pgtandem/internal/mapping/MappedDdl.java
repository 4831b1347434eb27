package org.pgtandem.internal.mapping;

import org.pgtandem.internal.source.ddl.DdlCommand;

/**
 * A DDL command in the form that the target or a stream's output may see.
 *
 * @param replayable whether running the command's text makes the same change there; false if the text has lost a
 *     literal, or may contain a name that the mapping changes
 */
public record MappedDdl(DdlCommand command, boolean replayable) {}

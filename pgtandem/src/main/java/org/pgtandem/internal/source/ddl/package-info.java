/** The event triggers that log the source's DDL into the stream, and the commands that are read from that log. */
@NullMarked
package org.pgtandem.internal.source.ddl;

import org.jspecify.annotations.NullMarked;

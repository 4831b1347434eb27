/** Reads the replication slot and decodes pgoutput's messages into whole transactions. */
@NullMarked
package org.pgtandem.internal.source.decode;

import org.jspecify.annotations.NullMarked;

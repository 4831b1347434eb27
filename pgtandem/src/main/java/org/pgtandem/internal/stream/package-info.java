/** Assembles source and mapping into the {@code stream} command, which hands changes to an output plugin. */
@NullMarked
package org.pgtandem.internal.stream;

import org.jspecify.annotations.NullMarked;

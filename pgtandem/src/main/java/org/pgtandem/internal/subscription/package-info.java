/** Assembles source, mapping and target into the {@code run} command. */
@NullMarked
package org.pgtandem.internal.subscription;

import org.jspecify.annotations.NullMarked;

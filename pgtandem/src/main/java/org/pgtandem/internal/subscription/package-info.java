/** Implements the {@code run} command from the source, mapping and target packages. */
@NullMarked
package org.pgtandem.internal.subscription;

import org.jspecify.annotations.NullMarked;

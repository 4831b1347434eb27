/** Lists every object of the source as replicated, left out for a reason, or missing. */
@NullMarked
package org.pgtandem.internal.check.inventory;

import org.jspecify.annotations.NullMarked;

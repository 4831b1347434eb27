/** The life cycle that takes a table from queued to ready, and what follows when tables are ready. */
@NullMarked
package org.pgtandem.copy;

import org.jspecify.annotations.NullMarked;

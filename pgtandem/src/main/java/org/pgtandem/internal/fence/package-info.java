/** Stops the application's writes to a database, or to some of its rows, for a cutover. */
@NullMarked
package org.pgtandem.internal.fence;

import org.jspecify.annotations.NullMarked;

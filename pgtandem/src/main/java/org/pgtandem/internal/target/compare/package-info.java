/** Finds the rows in which two copies of a table differ, from hashes that the servers compute. */
@NullMarked
package org.pgtandem.internal.target.compare;

import org.jspecify.annotations.NullMarked;

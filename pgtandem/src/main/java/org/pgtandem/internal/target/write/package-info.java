/** Writes many row changes as few statements, with the same result as applying them in order. */
@NullMarked
package org.pgtandem.internal.target.write;

import org.jspecify.annotations.NullMarked;

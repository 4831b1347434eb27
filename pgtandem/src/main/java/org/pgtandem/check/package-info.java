/** Looks for every obstacle before anything is changed. */
@NullMarked
package org.pgtandem.check;

import org.jspecify.annotations.NullMarked;

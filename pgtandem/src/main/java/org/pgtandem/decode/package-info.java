/** From the slot's socket to whole transactions of row changes, in commit order. */
@NullMarked
package org.pgtandem.decode;

import org.jspecify.annotations.NullMarked;

/** The library's entry point: {@link org.pgtandem.Subscription} has a method for each command. */
@NullMarked
package org.pgtandem;

import org.jspecify.annotations.NullMarked;

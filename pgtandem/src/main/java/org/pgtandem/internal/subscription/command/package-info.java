/** The commands that act on a subscription and return, such as {@code status}, {@code add} and {@code drop}. */
@NullMarked
package org.pgtandem.internal.subscription.command;

import org.jspecify.annotations.NullMarked;

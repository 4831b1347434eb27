/** Applies the stream: routes each change by its table's state, and commits changes together with their position. */
@NullMarked
package org.pgtandem.internal.subscription.apply;

import org.jspecify.annotations.NullMarked;

/** Copies tables' existing rows, for the first copy, a resync and a repair. */
@NullMarked
package org.pgtandem.internal.subscription.sync;

import org.jspecify.annotations.NullMarked;

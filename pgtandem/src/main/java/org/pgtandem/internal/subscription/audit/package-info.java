/** Looks periodically for changes that the stream does not report, and answers {@code wait}. */
@NullMarked
package org.pgtandem.internal.subscription.audit;

import org.jspecify.annotations.NullMarked;

/** What every long-running command needs: threads that stop together, supervision, retries and counters. */
@NullMarked
package org.pgtandem.internal.runtime;

import org.jspecify.annotations.NullMarked;

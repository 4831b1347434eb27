/** The rows and sequences that extensions own, and the jobs that they run. */
@NullMarked
package org.pgtandem.extension;

import org.jspecify.annotations.NullMarked;

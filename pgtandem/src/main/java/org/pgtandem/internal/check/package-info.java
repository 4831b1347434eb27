/** The preflight checks, which find obstacles and warnings before anything is changed. */
@NullMarked
package org.pgtandem.internal.check;

import org.jspecify.annotations.NullMarked;

/** The stage between source and target, which decides the name, the rows and the values that the target gets. */
@NullMarked
package org.pgtandem.internal.mapping;

import org.jspecify.annotations.NullMarked;

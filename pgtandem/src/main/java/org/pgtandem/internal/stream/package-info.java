/**
 * The {@code stream} command, which reads changes from the source, applies the mapping, and passes them to an output
 * plugin.
 */
@NullMarked
package org.pgtandem.internal.stream;

import org.jspecify.annotations.NullMarked;

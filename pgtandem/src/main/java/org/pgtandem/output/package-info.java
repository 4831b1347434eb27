/**
 * The output plugin contract, and the events that a plugin receives. Start with
 * {@link org.pgtandem.output.OutputPlugin}.
 */
@NullMarked
package org.pgtandem.output;

import org.jspecify.annotations.NullMarked;

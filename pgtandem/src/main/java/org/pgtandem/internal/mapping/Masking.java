package org.pgtandem.internal.mapping;

import java.util.function.UnaryOperator;
import org.pgtandem.model.Mask;

/**
 * How one column's values are masked.
 *
 * @param replace returns the text that replaces a value; a NULL mask ignores the result
 */
record Masking(Mask.Method method, UnaryOperator<byte[]> replace) {}

package org.pgtandem.internal.mapping;

import java.util.function.UnaryOperator;
import org.pgtandem.model.Mask;

/**
 * What is done to one column's values.
 *
 * @param replace gives the text that takes a value's place; a NULL mask has no use for it
 */
record Masking(Mask.Method method, UnaryOperator<byte[]> replace) {}

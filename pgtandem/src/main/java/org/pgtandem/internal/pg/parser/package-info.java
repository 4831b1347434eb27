/** Splits SQL text into statements and tokens, and edits it. */
@NullMarked
package org.pgtandem.internal.pg.parser;

import org.jspecify.annotations.NullMarked;

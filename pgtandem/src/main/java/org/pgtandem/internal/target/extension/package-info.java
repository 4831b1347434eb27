/** Compares and copies extensions' own tables and sequences, and moves their background jobs at a cutover. */
@NullMarked
package org.pgtandem.internal.target.extension;

import org.jspecify.annotations.NullMarked;

/** Replays the source's DDL on the target, in its place among the rows. */
@NullMarked
package org.pgtandem.ddl;

import org.jspecify.annotations.NullMarked;

/** Replays the source's DDL commands on the target. */
@NullMarked
package org.pgtandem.internal.target.ddl;

import org.jspecify.annotations.NullMarked;

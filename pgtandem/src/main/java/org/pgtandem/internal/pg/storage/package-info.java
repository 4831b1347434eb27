/** The {@code pgtandem} schema in a database, and the versions and migrations of what is stored there. */
@NullMarked
package org.pgtandem.internal.pg.storage;

import org.jspecify.annotations.NullMarked;

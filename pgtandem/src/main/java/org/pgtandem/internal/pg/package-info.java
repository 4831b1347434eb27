/** Connections to a PostgreSQL server, SQL quoting and server errors. */
@NullMarked
package org.pgtandem.internal.pg;

import org.jspecify.annotations.NullMarked;

/** Connection strings, service files and password files, read as libpq reads them. */
@NullMarked
package org.pgtandem.internal.pg.conninfo;

import org.jspecify.annotations.NullMarked;

/** TLS certificates and keys, found and checked as libpq does. */
@NullMarked
package org.pgtandem.internal.pg.tls;

import org.jspecify.annotations.NullMarked;

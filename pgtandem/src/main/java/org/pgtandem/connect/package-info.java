/** Connections to either server, and the quoting of what is sent over them. */
@NullMarked
package org.pgtandem.connect;

import org.jspecify.annotations.NullMarked;

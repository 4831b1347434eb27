/** TCP and Unix-domain sockets that notice a peer which has stopped answering. */
@NullMarked
package org.pgtandem.internal.pg.socket;

import org.jspecify.annotations.NullMarked;

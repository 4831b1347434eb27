/** TCP and Unix-domain sockets that detect a peer which has stopped responding. */
@NullMarked
package org.pgtandem.internal.pg.socket;

import org.jspecify.annotations.NullMarked;

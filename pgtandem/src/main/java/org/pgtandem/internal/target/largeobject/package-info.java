/** Compares and copies large objects, which logical decoding does not deliver. */
@NullMarked
package org.pgtandem.internal.target.largeobject;

import org.jspecify.annotations.NullMarked;

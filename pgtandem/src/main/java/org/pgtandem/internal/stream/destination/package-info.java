/** Where a format's bytes go: an output stream or a folder of files. */
@NullMarked
package org.pgtandem.internal.stream.destination;

import org.jspecify.annotations.NullMarked;

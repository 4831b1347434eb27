/** The destinations of a format's bytes: an output stream or a folder of files. */
@NullMarked
package org.pgtandem.internal.stream.destination;

import org.jspecify.annotations.NullMarked;

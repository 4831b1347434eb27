/** The built-in output plugins. They use only the public API. */
@NullMarked
package org.pgtandem.internal.stream.format;

import org.jspecify.annotations.NullMarked;

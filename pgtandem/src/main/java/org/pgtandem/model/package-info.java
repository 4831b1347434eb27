/** The values that callers pass to the library and get back from it. */
@NullMarked
package org.pgtandem.model;

import org.jspecify.annotations.NullMarked;

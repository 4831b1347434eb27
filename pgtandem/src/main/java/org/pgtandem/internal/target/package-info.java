/** Everything that writes to a target database. Each subpackage writes one kind of thing. */
@NullMarked
package org.pgtandem.internal.target;

import org.jspecify.annotations.NullMarked;

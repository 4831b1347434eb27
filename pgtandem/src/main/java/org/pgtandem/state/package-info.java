/** The target's {@code pgtandem} schema, which holds all that a subscription needs to go on after a crash. */
@NullMarked
package org.pgtandem.state;

import org.jspecify.annotations.NullMarked;

/** The commands: creating, running, watching and dropping a subscription. */
@NullMarked
package org.pgtandem.engine;

import org.jspecify.annotations.NullMarked;

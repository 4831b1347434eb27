/** The state that is stored on the source: who subscribes to it, and each stream's definition. */
@NullMarked
package org.pgtandem.internal.source.store;

import org.jspecify.annotations.NullMarked;

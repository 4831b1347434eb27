/** Runs pg_dump on the source and reads its archive. */
@NullMarked
package org.pgtandem.internal.source.dump;

import org.jspecify.annotations.NullMarked;

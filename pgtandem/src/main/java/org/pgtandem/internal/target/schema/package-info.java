/** Creates the schema on the target from pg_dump's entries, and compares it with the source's. */
@NullMarked
package org.pgtandem.internal.target.schema;

import org.jspecify.annotations.NullMarked;

/** The first schema: from pg_dump's archive to stored steps, and from those to the target. */
@NullMarked
package org.pgtandem.schema;

import org.jspecify.annotations.NullMarked;

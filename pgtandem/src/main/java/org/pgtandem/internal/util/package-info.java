/** Small helpers that do not depend on PostgreSQL. */
@NullMarked
package org.pgtandem.internal.util;

import org.jspecify.annotations.NullMarked;

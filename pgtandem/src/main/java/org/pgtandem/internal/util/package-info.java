/** Small helpers that know nothing about PostgreSQL. */
@NullMarked
package org.pgtandem.internal.util;

import org.jspecify.annotations.NullMarked;

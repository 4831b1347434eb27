/** Adds tables to a running subscription and removes them. */
@NullMarked
package org.pgtandem.internal.subscription.tables;

import org.jspecify.annotations.NullMarked;

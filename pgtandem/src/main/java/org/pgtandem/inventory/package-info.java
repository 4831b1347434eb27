/**
 * Every object of the source database, and what has become of it: the target has it, lacks it, or is not meant to have it.
 *
 * <p>This package checks the copy, so it works out by itself what the user's options mean. It must not use the code by
 * which the copy selects, or it would overlook whatever that overlooks. {@code ArchitectureTest} holds that.
 */
@NullMarked
package org.pgtandem.inventory;

import org.jspecify.annotations.NullMarked;

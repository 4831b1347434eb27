/** What we create or alter on the source, and how that is done without getting in the application's way. */
@NullMarked
package org.pgtandem.source;

import org.jspecify.annotations.NullMarked;
